"""Any ArcFace-style ONNX network: an aligned 112 px crop in, a vector out."""

from contextlib import suppress
from pathlib import Path
from typing import Protocol

import numpy as np

from sameface.errors import FaceError
from sameface.files import cache_folder, write_text
from sameface.geometry import CROP_SIDE
from sameface.images import Photo
from sameface.models.cards import Model
from sameface.models.on_cpu import has_bfloat16
from sameface.models.runtime import Network, load_network, to_input
from sameface.types import Floats, Pixels, unit

MIN_AGREEMENT = 0.999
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

    def __call__(self, crop: Pixels) -> Floats:
        vector = self._run(self._network, crop)
        if not (np.isfinite(vector).all() and vector.any()):
            raise FaceError("The model returned a non-finite or zero embedding.")
        return vector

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
