"""A detector and an aligner together: the one face that a photo is of, or all of its faces."""

from pathlib import Path

from sameface import geometry
from sameface.errors import FaceError
from sameface.images import Photo
from sameface.models.aligner import Aligner, OnnxAligner
from sameface.models.cards import load_model
from sameface.models.detectors import Detector, OnnxDetector
from sameface.search import Search
from sameface.types import Face, FaceChoice, Pixels


class FaceFinder:
    def __init__(self, detector: Detector, aligner: Aligner, id: str | None = None) -> None:
        self._detector, self._aligner = detector, aligner
        self.id = id  # None for parts that have no card, whose results cannot be cached

    @classmethod
    def load(
        cls, detector: str | Path | Detector = "yunet", aligner: str | Path | Aligner = "aligner", device: str = "cpu"
    ) -> "FaceFinder":
        ids = []
        if isinstance(detector, str | Path):
            ids.append((model := load_model(detector, "detector")).id)
            detector = OnnxDetector(model, device)
        if isinstance(aligner, str | Path):
            ids.append((model := load_model(aligner, "aligner")).id)
            aligner = OnnxAligner(model, device)
        return cls(detector, aligner, "+".join(ids) if len(ids) == 2 else None)

    def one(self, photo: Photo, choice: FaceChoice) -> Face:
        """The face that the photo is of. Never the one that scores best: that would let a held-up photo log in."""
        faces = Search(self._detector, self._aligner, photo, choice).main_faces()[0]
        if not faces:
            raise FaceError("No face was found.")
        if choice == "only" and len(faces) > 1:
            raise FaceError(
                "There is more than one face of comparable size. Crop the photo, or choose the largest or center face."
            )
        return faces[0]

    def crop(self, photo: Photo, choice: FaceChoice) -> tuple[Face, Pixels]:
        face = self.one(photo, choice)
        return face, aligned_crop(photo, face)

    def every(self, photo: Photo) -> list[Face]:
        """All faces, largest first."""
        return Search(self._detector, self._aligner, photo, "largest").every_face()


def aligned_crop(photo: Photo, face: Face) -> Pixels:
    """The 112 px crop that a recogniser reads."""
    matrix = geometry.fit_similarity(face.landmarks)
    pixels, scale = photo.view(geometry.scale_of(matrix))
    return geometry.warp(pixels, geometry.compose(matrix, geometry.resizing(1 / scale, 1 / scale)))
