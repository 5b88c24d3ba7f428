"""The values that pass between stages."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Pixels: TypeAlias = NDArray[np.uint8]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
FaceChoice: TypeAlias = Literal["only", "largest", "center"]


class Covering(StrEnum):
    NONE = "none"
    MASK = "mask"
    SUNGLASSES = "sunglasses"
    BOTH = "both"

    @classmethod
    def of(cls, *, mouth: bool, eyes: bool) -> "Covering":
        return COVERINGS[mouth + 2 * eyes]

    @property
    def code(self) -> int:
        """Position in arrays that have one row for each covering."""
        return COVERINGS.index(self)


COVERINGS = tuple(Covering)


@dataclass(frozen=True, slots=True, eq=False)
class Face:
    """A face in a photo. Coordinates are pixels of the photo after its EXIF orientation."""

    box: Floats  # left, top, right, bottom
    landmarks: Floats  # (5, 2): eyes, nose, mouth corners, as they would be on the bare face
    confidence: float
    covering: Covering
    blur: float  # estimated Gaussian sigma, in pixels of the aligned crop

    @property
    def size(self) -> float:
        """Side of a square with the area of the box."""
        left, top, right, bottom = self.box.tolist()
        return float(abs((right - left) * (bottom - top)) ** 0.5)

    def to_dict(self) -> dict[str, Any]:
        return {
            "box": self.box.astype(float).round(1).tolist(),
            "landmarks": self.landmarks.astype(float).round(1).tolist(),
            "confidence": round(self.confidence, 4),
            "covering": self.covering.value,
        }


@dataclass(frozen=True, slots=True, eq=False)
class Template:
    """What is compared. It is biometric data, so its repr leaves the numbers out."""

    embedding: Floats = field(repr=False)  # normalised and of unit length: a dot product is a score
    raw: Floats = field(repr=False)  # the recogniser's own output, which galleries store
    face: Face
    model_id: str
    flaw: str | None  # why this face cannot carry a decision


@dataclass(frozen=True, slots=True)
class Verdict:
    """The evidence for a decision. `match` is derived from it, so the two cannot disagree."""

    model: str
    score: float | None = None
    threshold: float | None = None
    fmr: float | None = None  # None when the caller chose the threshold
    reason: str | None = None  # why there is no decision
    faces: tuple[Face | None, ...] = ()

    @property
    def match(self) -> bool | None:
        if self.reason is not None or self.score is None or self.threshold is None:
            return None
        return self.score >= self.threshold

    def __bool__(self) -> bool:
        # Otherwise `if verifier.verify(a, b):` would admit everybody.
        return self.match is True

    def to_dict(self) -> dict[str, Any]:
        return {
            "match": self.match,
            "score": self.score,
            "threshold": self.threshold,
            "fmr": self.fmr,
            "reason": self.reason,
            "model": self.model,
            "faces": [face and face.to_dict() for face in self.faces],
        }


@dataclass(frozen=True, slots=True)
class Identification(Verdict):
    """A verdict against the nearest enrolled person, whose name is given only on a match."""

    name: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, **Verdict.to_dict(self)}


def unit(vectors: Floats) -> Floats:
    """Scale the last axis to length 1. Zero vectors stay zero."""
    length = np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True))
    scaled: Floats = vectors / np.maximum(length, 1e-12)
    return scaled
