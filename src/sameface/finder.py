"""Finding faces at whatever size and orientation they have, as cheaply as the photo allows."""

import itertools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sameface import geometry
from sameface.errors import FaceError
from sameface.images import Photo
from sameface.models.aligner import Aligner, OnnxAligner
from sameface.models.cards import load_model
from sameface.models.detectors import Detector, OnnxDetector
from sameface.types import Face, FaceChoice, Floats, Pixels

# A second face at least this share of the largest one's side makes a photo ambiguous.
COMPARABLE = 0.5
_CANVASES = (192, 640, 1280)
# On the first canvas the photo gets a margin, since detectors miss faces that fill the frame.
_FIRST_FILLS = (0.85, 0.55)
_LAST_FILLS = (1.0, 0.7, 0.4)
# Below this size on a canvas, a comparable second face could have been missed.
_WELL_SEEN = 36
_CROWD = 8  # the most faces examined to choose one


class _Bar(NamedTuple):
    """What it takes to count as a face."""

    score: float  # from the detector
    upright: float  # from the aligner


_LIKELY = _Bar(0.3, 0.7)  # for the main face of an upright photo
_SURE = _Bar(0.6, 0.95)  # for further faces and further views, since each is one more chance to be wrong
_FAINT = _Bar(0.05, 0.99)  # for a last look


class _Sighting(NamedTuple):
    face: Face
    belief: float  # the detector's score, times the aligner's probability that the face is upright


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
        if len(faces) > 1:
            raise FaceError(
                "There is more than one face of comparable size. Crop the photo, or choose the largest or center face."
            )
        return faces[0]

    def every(self, photo: Photo) -> list[Face]:
        """All faces, largest first."""
        faces, turns = self._search(photo, "largest")
        faces = [face for face in faces if face.confidence >= _LIKELY.score]
        finest = next((side for side in _CANVASES[1:] if side >= max(photo.width, photo.height)), _CANVASES[-1])
        for side, fill in ((_CANVASES[0], _FIRST_FILLS[0]), (finest, 1.0)):
            known = np.array([face.box for face in faces]).reshape(-1, 4)
            found = self._scan(photo, side, fill, turns, None, _SURE)
            faces += [face for face, _ in found if not (geometry.overlap(face.box[None], known) > 0.2).any()]
        return sorted(faces, key=lambda face: -face.size)

    def _search(self, photo: Photo, choice: FaceChoice) -> tuple[list[Face], int]:
        """Widen the search until one view is convincing. Returns its faces and its quarter turns."""
        longest = max(photo.width, photo.height)
        views = [(_CANVASES[0], fill) for fill in _FIRST_FILLS]
        views += [(side, 1.0) for below, side in itertools.pairwise(_CANVASES) if longest > below]
        best: tuple[float, list[_Sighting], int] = (0.0, [], 0)
        for side, fill in views:
            for turns in range(4):
                bar = _LIKELY if (side, turns) == (_CANVASES[0], 0) else _SURE
                if not (sightings := self._scan(photo, side, fill, turns, choice, bar)):
                    continue
                well_seen = side == views[-1][0] or sightings[0].face.size * side * fill / longest >= _WELL_SEEN
                belief = max(sighting.belief for sighting in sightings)
                # Most photos are upright, so another orientation has to be clearly better.
                merit = belief * (1.0 if well_seen else 0.7) * (0.85 if turns else 1.0)
                if merit > best[0]:
                    best = merit, sightings, turns
                if belief >= _SURE.score and turns == 0:
                    if well_seen:
                        return [sighting.face for sighting in sightings], 0
                    break
            if best[0] >= 0.7:
                break
        if not best[1]:
            # Detectors barely see a masked profile. The aligner can vouch for one, though not enough for a decision.
            faint = (self._scan(photo, _CANVASES[0], fill, 0, choice, _FAINT) for fill in _LAST_FILLS)
            best = 0.0, max(faint, key=lambda found: found[0].belief if found else 0), 0
        return [sighting.face for sighting in best[1]], best[2]

    def _scan(
        self, photo: Photo, side: int, fill: float, turns: int, choice: FaceChoice | None, bar: _Bar
    ) -> list[_Sighting]:
        """The faces on one canvas that matter to `choice`, the chosen one first."""
        canvas, to_photo = _canvas(photo, side, fill, turns)
        found = self._detector(canvas, bar.score)
        boxes = geometry.transform_boxes(found.boxes, to_photo)
        sizes = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1) ** 0.5
        order = np.argsort([_off_centre(box, photo) for box in boxes] if choice == "center" else -sizes)
        sightings: list[_Sighting] = []
        for index in order[: _CROWD if choice else None]:
            if choice and sightings and (choice != "only" or sizes[index] < COMPARABLE * sightings[0].face.size):
                break
            score, needed = float(found.scores[index]), _SURE if sightings else bar
            if score < needed.score:
                continue
            pixels, scale = photo.view(geometry.CROP_SIDE / max(sizes[index], 1))
            to_view = geometry.resizing(scale, scale)
            rough = geometry.transform(found.landmarks[index], geometry.compose(to_view, to_photo))
            aligned = self._aligner(pixels, rough)
            if aligned.upright >= needed.upright:
                landmarks = geometry.transform(aligned.landmarks, geometry.invert(to_view))
                face = Face(boxes[index], landmarks, score, aligned.covering, aligned.blur)
                sightings.append(_Sighting(face, score * aligned.upright))
        return sightings


def aligned_crop(photo: Photo, face: Face) -> Pixels:
    """The 112 px crop that a recogniser reads."""
    matrix = geometry.fit_similarity(face.landmarks)
    pixels, scale = photo.view(geometry.scale_of(matrix))
    return geometry.warp(pixels, geometry.compose(matrix, geometry.resizing(1 / scale, 1 / scale)))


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
