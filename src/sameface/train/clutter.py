"""Things that a detector takes for faces, mined from random pictures, so that the aligner learns to say no."""

from typing import cast

import cv2
import numpy as np

from sameface import geometry
from sameface.models.detectors import Detector
from sameface.parallel import ordered_map
from sameface.train import teacher
from sameface.train.teacher import LabelledFace
from sameface.types import Pixels

_SIDE = 320


def mine_clutter(detector: Detector, faces: list[LabelledFace], pictures: int, seed: int) -> list[Pixels]:
    """Crops framed as the labelled faces are."""

    def mine(number: int) -> list[Pixels]:
        rng = np.random.default_rng([seed, number])
        picture = _dead_leaves(faces, rng)
        found = [
            *detector(picture, 0.15).landmarks[:3],
            geometry.TEMPLATE * rng.uniform(0.3, 1.5) + rng.uniform(40, 130, 2),
        ]
        return [
            geometry.warp(picture, geometry.fit_similarity(points, teacher.CENTRED), teacher.SIDE) for points in found
        ]

    return [crop for crops in ordered_map(mine, range(pictures)) for crop in crops]


def _dead_leaves(faces: list[LabelledFace], rng: np.random.Generator) -> Pixels:
    """Overlapping shapes of all sizes, whose statistics are close to those of photos."""
    palette = faces[rng.integers(len(faces))].pixels[::8, ::8].reshape(-1, 3)
    picture = np.full((_SIDE, _SIDE, 3), palette[rng.integers(len(palette))])
    count, smallest = int(np.exp(rng.uniform(3, 6))), rng.uniform(1.5, 12)
    for radius in np.sort(np.minimum(smallest / rng.random(count) ** 0.7, 140))[::-1]:
        colour = (palette[rng.integers(len(palette))] if rng.random() < 0.7 else rng.integers(0, 256, 3)).tolist()
        centre, axes = rng.integers(0, _SIDE, 2).tolist(), (round(radius), round(radius * rng.uniform(0.1, 1)))
        for inset in range(rng.integers(1, 4)):
            shape = (centre, (2 * axes[0] >> inset, 2 * axes[1] >> inset), rng.uniform(0, 180))
            if rng.random() < 0.7:
                cv2.ellipse(picture, shape, colour, -1 if rng.random() < 0.8 else 2, cv2.LINE_AA)
            else:
                cv2.fillConvexPoly(picture, cv2.boxPoints(shape).astype(np.int32), colour, cv2.LINE_AA)
            colour = [level * rng.uniform(0.2, 1.6) for level in colour[:1]] * 3
    if rng.random() < 0.3:
        picture[:, _SIDE // 2 :] = picture[:, _SIDE // 2 - 1 :: -1]
    shade = sum(
        cv2.resize(
            rng.normal(0, rng.uniform(0, 0.25), (cells, cells)).astype(np.float32),
            (_SIDE, _SIDE),
            interpolation=cv2.INTER_CUBIC,
        )
        for cells in (6, 24, 80)
    )
    return cast(
        Pixels, cv2.GaussianBlur(cv2.convertScaleAbs(picture * np.exp(shade)[..., None]), (0, 0), rng.uniform(0.4, 1.5))
    )
