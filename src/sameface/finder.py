"""Finding faces at whatever size and orientation they have, as cheaply as the photo allows."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sameface import geometry
from sameface.errors import FaceError
from sameface.images import Photo
from sameface.models.aligner import Aligner, OnnxAligner
from sameface.models.cards import load_model
from sameface.models.detectors import Detector, OnnxDetector
from sameface.parallel import ordered_map
from sameface.types import Covering, Face, FaceChoice, Floats, Pixels

# A second face at least this share of the largest one's side makes a photo ambiguous.
COMPARABLE = 0.5
_CANVASES = (192, 480, 1280)
# On the first canvas the photo gets a margin, since detectors miss faces that fill the frame.
_FIRST_FILLS = (0.85, 0.55)
_LAST_FILLS = (1.0, 0.7, 0.4)
# Below this size on a canvas, a comparable second face could have been missed.
_WELL_SEEN = 52
# An upside-down mask can pass for a face, but rarely with the near certainty that a real one gets.
_DOUBT = 12
_CONVINCING, _GOOD_ENOUGH, _PLAUSIBLE = 0.8, 0.6, 0.2
_CROWD = 8  # the most faces examined to choose one


class _Bar(NamedTuple):
    """What it takes to count as a face."""

    score: float  # from the detector
    upright: float  # from the aligner


_LIKELY = _Bar(0.3, 0.7)  # for the main face of an upright photo
_SURE = _Bar(0.6, 0.95)  # for further views, since each is one more chance to be wrong
_RIVAL = _Bar(0.4, 0.97)  # for a second face
_FAINT = _Bar(0.05, 0.99)  # for a last look


class _Sighting(NamedTuple):
    face: Face
    belief: float  # the detector's score, lowered by any doubt that the face is upright


class _View(NamedTuple):
    merit: float
    sightings: list[_Sighting]
    turns: int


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
        faces = self._search(photo, choice)[0]
        if not faces:
            raise FaceError("No face was found.")
        if choice == "only" and len(faces) > 1:
            raise FaceError(
                "There is more than one face of comparable size. Crop the photo, or choose the largest or center face."
            )
        return faces[0]

    def every(self, photo: Photo) -> list[Face]:
        """All faces, largest first."""
        faces, turns = self._search(photo, "largest")
        faces = [face for face in faces if face.confidence >= _LIKELY.score]
        longest = max(photo.width, photo.height)
        finest = next((side for side in _CANVASES if side >= longest), _CANVASES[-1])
        for side in dict.fromkeys((_CANVASES[0], finest)):
            found = self._detect(photo, side, _FIRST_FILLS[0] if side == _CANVASES[0] else 1.0, turns, _SURE.score)
            fresh = [candidate for candidate in found if _is_new(candidate.box, faces)]
            examined = ordered_map(lambda candidate: self._examine(photo, candidate, _SURE), fresh)
            faces += [sighting.face for sighting in examined if sighting]
        return sorted(faces, key=lambda face: -face.size)

    def _search(self, photo: Photo, choice: FaceChoice) -> tuple[list[Face], int]:
        """The faces that matter to `choice`, the chosen one first, and the photo's quarter turns."""
        if not (views := list(self._views(photo, choice))):
            # Detectors barely see a masked profile. The aligner can vouch for one, though not enough for a decision.
            faint = (self._scan(photo, _CANVASES[0], fill, 0, choice, _FAINT) for fill in _LAST_FILLS)
            return [face for face, _ in max(faint, key=lambda found: found[0].belief if found else 0)], 0
        best = max(views, key=lambda view: view.merit)
        faces = [sighting.face for sighting in best.sightings]
        for view in views:
            # A clearer face in one view, such as a print held sideways, does not cancel a face in another.
            if view is not best and view.turns in (0, best.turns):
                faces += [face for face, belief in view.sightings if belief >= _PLAUSIBLE and _is_new(face.box, faces)]
        faces.sort(key=lambda face: _off_centre(face.box, photo) if choice == "center" else -face.size)
        return [face for face in faces if face.size >= COMPARABLE * faces[0].size], best.turns

    def _views(self, photo: Photo, choice: FaceChoice) -> Iterator[_View]:
        """Views that show a face, at more sizes and turns until one is convincing."""
        longest = max(photo.width, photo.height)
        sizes = [(_CANVASES[0], fill) for fill in _FIRST_FILLS]
        sizes += [(side, 1.0) for below, side in itertools.pairwise(_CANVASES) if longest > below]
        best_merit, too_coarse = 0.0, 0
        for side, fill in sizes:
            for turns in range(4 if side > too_coarse else 0):
                bar = _LIKELY if (side, turns) == (_CANVASES[0], 0) else _SURE
                if not (sightings := self._scan(photo, side, fill, turns, choice, bar)):
                    continue
                well_seen = side == sizes[-1][0] or sightings[0].face.size * side * fill / longest >= _WELL_SEEN
                belief = max(sighting.belief for sighting in sightings)
                # Most photos are upright, so another orientation has to be clearly better.
                merit = belief * (1.0 if well_seen else _GOOD_ENOUGH) * (0.92 if turns else 1.0)
                best_merit = max(best_merit, merit)
                yield _View(merit, sightings, turns)
                if turns == 0 and merit >= _CONVINCING:
                    return
                if not well_seen and belief >= _GOOD_ENOUGH:
                    too_coarse = side
                    break
            if best_merit >= _GOOD_ENOUGH:
                return

    def _scan(self, photo: Photo, side: int, fill: float, turns: int, choice: FaceChoice, bar: _Bar) -> list[_Sighting]:
        """The faces on one canvas that matter to `choice`, the chosen one first."""
        found = self._detect(photo, side, fill, turns, min(bar.score, _RIVAL.score))
        found.sort(key=lambda candidate: _off_centre(candidate.box, photo) if choice == "center" else -candidate.size)
        sightings: list[_Sighting] = []
        for candidate in found[:_CROWD]:
            if sightings and (choice != "only" or candidate.size < COMPARABLE * sightings[0].face.size):
                break
            if sighting := self._examine(photo, candidate, _RIVAL if sightings else bar):
                sightings.append(sighting)
        return sightings

    def _detect(self, photo: Photo, side: int, fill: float, turns: int, min_score: float) -> list[Face]:
        """Faces as the detector alone sees them."""
        canvas, to_photo = _canvas(photo, side, fill, turns)
        found = self._detector(canvas, min_score)
        boxes, landmarks = (
            geometry.transform_boxes(found.boxes, to_photo),
            geometry.transform(found.landmarks, to_photo),
        )
        return [Face(*parts, Covering.NONE, 0) for parts in zip(boxes, landmarks, found.scores.tolist(), strict=True)]

    def _examine(self, photo: Photo, rough: Face, bar: _Bar) -> _Sighting | None:
        if rough.confidence < bar.score:
            return None
        pixels, scale = photo.view(geometry.CROP_SIDE / max(rough.size, 1))
        to_view = geometry.resizing(scale, scale)
        aligned = self._aligner(pixels, geometry.transform(rough.landmarks, to_view))
        if aligned.upright < bar.upright:
            return None
        landmarks = geometry.transform(aligned.landmarks, geometry.invert(to_view))
        face = Face(rough.box, landmarks, rough.confidence, aligned.covering, aligned.blur)
        return _Sighting(face, rough.confidence * aligned.upright**_DOUBT)


def aligned_crop(photo: Photo, face: Face) -> Pixels:
    """The 112 px crop that a recogniser reads."""
    matrix = geometry.fit_similarity(face.landmarks)
    pixels, scale = photo.view(geometry.scale_of(matrix))
    return geometry.warp(pixels, geometry.compose(matrix, geometry.resizing(1 / scale, 1 / scale)))


def _is_new(box: Floats, known: list[Face]) -> bool:
    boxes = np.array([face.box for face in known]).reshape(-1, 4)
    return not (geometry.overlap(box[None], boxes) > 0.1).any()


def _off_centre(box: Floats, photo: Photo) -> float:
    left, top, right, bottom = box.tolist()
    return float(np.hypot(left + right - photo.width, top + bottom - photo.height))


def _canvas(photo: Photo, side: int, fill: float, turns: int) -> tuple[Pixels, Floats]:
    """The photo centred on a black square and turned, with the transform back to the photo."""
    scale = side * fill / max(photo.width, photo.height)
    if side > _CANVASES[0]:
        scale = min(scale, 2.0)
    width, height = max(round(photo.width * scale), 1), max(round(photo.height * scale), 1)
    left, top = (side - width) // 2, (side - height) // 2
    canvas = np.zeros((side, side, 3), np.uint8)
    canvas[top : top + height, left : left + width] = geometry.resize(photo.view(0.75 * scale)[0], width, height)
    to_canvas = geometry.resizing(width / photo.width, height / photo.height)
    to_canvas[:, 2] += (left, top)
    turn, middle = (-1j) ** turns, complex(side - 1, side - 1) / 2
    to_canvas = geometry.compose(geometry.similarity(turn, middle * (1 - turn)), to_canvas)
    return np.ascontiguousarray(np.rot90(canvas, turns)), geometry.invert(to_canvas)
