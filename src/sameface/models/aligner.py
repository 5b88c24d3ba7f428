"""Landmarks where they would be on the bare face, and what covers it, from a rough crop."""

from typing import NamedTuple, Protocol

import numpy as np

from sameface.geometry import (
    CROP_SIDE,
    MIRRORED,
    TEMPLATE,
    compose,
    fit_similarity,
    invert,
    mirroring,
    scale_of,
    transform,
    warp,
)
from sameface.models.cards import Model
from sameface.models.runtime import load_network, to_input
from sameface.types import Covering, Floats, Pixels

SIDE = 80
ZOOM = 0.6  # of the aligned crop, which leaves room for a poor first guess
ROUGH_TEMPLATE = (TEMPLATE - CROP_SIDE / 2) * ZOOM + (SIDE / 2, SIDE / 2 - 4)
_SETTLED = 1.0  # pixels of the aligned crop
# Clear glasses and deep shadows are far more common than sunglasses.
_SUNGLASSES_LOGIT = 0.5
MIRROR = mirroring(SIDE)


class Alignment(NamedTuple):
    landmarks: Floats
    covering: Covering
    upright: float  # the probability that the crop showed a face the right way up
    blur: float  # Gaussian sigma, in pixels of the aligned crop


class Aligner(Protocol):
    def __call__(self, pixels: Pixels, landmarks: Floats) -> Alignment:
        """Improve a detector's landmarks. Both are in the coordinates of `pixels`."""


class OnnxAligner:
    def __init__(self, model: Model, device: str = "cpu") -> None:
        self._preprocessing = model.card.preprocessing
        self._network = load_network(model, model.card.weights, (1, 3, SIDE, SIDE), device)

    def __call__(self, pixels: Pixels, landmarks: Floats) -> Alignment:
        # Each look is centred by the last, and mirrored so that its errors are different ones.
        first, first_traits = self._look(pixels, landmarks, mirror=False)
        second, second_traits = self._look(pixels, first, mirror=True)
        for mirror in (False, True):
            # A poor first guess, as on a masked profile, takes longer to settle.
            if np.abs(second - first).mean() * scale_of(fit_similarity(second)) < _SETTLED:
                break
            first, first_traits = second, second_traits
            second, second_traits = self._look(pixels, first, mirror=mirror)
        mouth, eyes, upright, log_blur = ((first_traits + second_traits) / 2).tolist()
        covering = Covering.of(mouth=mouth > 0, eyes=eyes > _SUNGLASSES_LOGIT)
        return Alignment((first + second) / 2, covering, (1 + float(np.tanh(upright / 2))) / 2, float(np.exp(log_blur)))

    def _look(self, pixels: Pixels, landmarks: Floats, *, mirror: bool) -> tuple[Floats, Floats]:
        matrix = fit_similarity(landmarks, ROUGH_TEMPLATE)
        if mirror:
            matrix = compose(MIRROR, matrix)
        output = self._network(to_input(warp(pixels, matrix, SIDE), self._preprocessing))[0][0]
        points = transform(output[:10].reshape(5, 2), invert(matrix))
        return points[MIRRORED] if mirror else points, output[10:]
