"""From an aligned crop to a comparable embedding, for one recogniser or an ensemble."""

import functools
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sameface.calibration import Calibration
from sameface.errors import ModelError
from sameface.models.cards import Model, load_model
from sameface.models.ensembles import find_ensemble
from sameface.models.recognizer import OnnxRecognizer, Recognizer
from sameface.models.runtime import Network, load_network
from sameface.models.store import checked, verified
from sameface.types import Covering, Floats, Ints, Pixels, unit


@dataclass
class Member:
    """One recogniser with the steps that follow it."""

    id: str  # equal exactly when raw outputs are comparable
    recognizer: Recognizer
    width: int
    calibration: Calibration | None = None
    unmasker: Network | None = None
    gain: float = 1.0
    model: Model | None = None

    def unmasked(self, raw: Floats, covering: Ints) -> Floats:
        """The Embedding Unmasking Model, if there is one, applies only to faces seen as masked."""
        if self.unmasker is None:
            return raw
        changed = raw.copy()
        for row in np.flatnonzero(covering == Covering.MASK.code):
            changed[row] = self.unmasker(raw[row : row + 1])[0][0]
        return changed

    def normalise(self, raw: Floats, covering: Ints) -> Floats:
        unmasked = self.unmasked(raw, covering)
        return self.calibration.normaliser(unmasked, covering) if self.calibration else unit(unmasked)


@dataclass
class Embedder:
    name: str
    members: list[Member]
    calibration: Calibration | None = None  # whose thresholds apply
    spec: str = field(default="", repr=False)

    @classmethod
    def load(cls, spec: str | Path, device: str = "cpu") -> "Embedder":
        """A built-in name, a folder with a card, or an ensemble."""
        if (ensemble := find_ensemble(spec)) is None:
            model = load_model(spec, "recognizer")
            member = _load_member(model, device, 1.0)
            return cls(model.card.name, [member], member.calibration, str(spec))
        members = [
            _load_member(load_model(name, "recognizer"), device, gain)
            for name, gain in zip(ensemble.members, ensemble.gains(), strict=True)
        ]
        calibration = ensemble.calibration and Calibration.load(
            verified(Path(spec) / ensemble.calibration.file, ensemble.calibration)
        )
        return cls(str(ensemble), members, calibration or None, str(spec))

    @functools.cached_property
    def id(self) -> str:
        return "+".join(member.id for member in self.members)

    @property
    def width(self) -> int:
        return sum(member.width for member in self.members)

    def raw(self, crop: Pixels) -> Floats:
        return np.concatenate([member.recognizer(crop) for member in self.members])

    def normalise(self, raw: Floats, covering: Ints) -> Floats:
        """Unit rows whose dot products are scores, from raw rows and their coverings' codes."""
        parts = np.split(raw, np.cumsum([member.width for member in self.members[:-1]], dtype=int), axis=1)
        weighted = [m.gain * m.normalise(part, covering) for m, part in zip(self.members, parts, strict=True)]
        return np.concatenate(weighted, axis=1, dtype=np.float32)


def _load_member(model: Model, device: str, gain: float) -> Member:
    card, recognizer = model.card, OnnxRecognizer(model, device)
    width = recognizer.width
    calibration = Calibration.load(checked(model, card.calibration)) if card.calibration else None
    if calibration and len(calibration.normaliser.whitening) != width:
        raise ModelError(f"The calibration in {model.folder} is for another model: this one gives {width} values.")
    unmasker = load_network(model, card.unmasker, (1, width), device) if card.unmasker else None
    return Member(model.id, recognizer, width, calibration, unmasker, gain, model)
