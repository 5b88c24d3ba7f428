"""Any ArcFace-style ONNX network: an aligned 112 px crop in, a vector out."""

import functools
import itertools
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import numpy as np

from sameface.errors import FaceError, ModelError
from sameface.files import cache_folder, write_text
from sameface.geometry import CROP_SIDE
from sameface.images import Photo
from sameface.models.cards import Model
from sameface.models.on_cpu import has_bfloat16
from sameface.models.runtime import Network, load_network, to_input
from sameface.parallel import cpu_count, is_alone
from sameface.types import Floats, Pixels, unit

MIN_AGREEMENT = 0.999
_SPREAD_FROM_CALL = 3  # A command that handles a photo or two never pays to load the second copy.
_SHAPE = (1, 3, CROP_SIDE, CROP_SIDE)
# Aligned crops of two public-domain portraits, bare and covered, side by side.
_PROBES = Path(__file__).with_name("probes.jpg")


class Recognizer(Protocol):
    def __call__(self, crop: Pixels) -> Floats:
        """A unit vector for an aligned RGB crop."""


class OnnxRecognizer:
    def __init__(self, model: Model, device: str = "cpu") -> None:
        self._model = model
        self.bfloat16 = device == "cpu" and has_bfloat16() and self._tolerates_bfloat16()
        self._network = load_network(model, model.card.weights, _SHAPE, device, bfloat16=self.bfloat16)
        self.width = len(self._run(self._network, np.zeros((CROP_SIDE, CROP_SIDE, 3), np.uint8)))
        self._can_spread, self._lone_calls = device == "cpu" and cpu_count() > 1, itertools.count(1)

    def __call__(self, crop: Pixels) -> Floats:
        spread = self._can_spread and is_alone() and next(self._lone_calls) >= _SPREAD_FROM_CALL
        vector = self._run(self._on_several_cores if spread else self._network, crop)
        if not (np.isfinite(vector).all() and vector.any()):
            raise FaceError("The model returned a non-finite or zero embedding.")
        return vector

    @functools.cached_property
    def _on_several_cores(self) -> Network:
        """A second copy, which halves a lone photo's wait. A photo's embedding must not depend on which copy ran."""
        try:
            copy = load_network(
                self._model, self._model.card.weights, _SHAPE, "cpu", bfloat16=self.bfloat16, several_cores=True
            )
        except (ModelError, OSError):  # The weights have moved since they were loaded.
            return self._network
        same = all(np.array_equal(self._run(copy, crop), self._run(self._network, crop)) for crop in probe_crops()[:2])
        return copy if same else self._network

    def _run(self, network: Network, crop: Pixels) -> Floats:
        with np.errstate(invalid="ignore", over="ignore"):
            return unit(network(to_input(crop, self._model.card.preprocessing))[0].ravel().astype(np.float32))

    def _tolerates_bfloat16(self) -> bool:
        """Compare both precisions the first time that a model is used, and remember the answer."""
        record = cache_folder("compiled") / f"{self._model.id}.precision"
        with suppress(OSError):
            return record.read_text() == "bf16"
        exact, quick = (
            load_network(self._model, self._model.card.weights, _SHAPE, "cpu", bfloat16=bfloat16)
            for bfloat16 in (False, True)
        )
        tolerates = all(self._run(exact, crop) @ self._run(quick, crop) >= MIN_AGREEMENT for crop in probe_crops())
        with suppress(OSError):
            write_text(record, "bf16" if tolerates else "f32")
        return tolerates


def probe_crops() -> list[Pixels]:
    strip = Photo(_PROBES).view()[0]
    return [np.ascontiguousarray(crop) for crop in np.split(strip, strip.shape[1] // CROP_SIDE, axis=1)]
