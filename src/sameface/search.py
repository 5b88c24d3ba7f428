"""Looking for faces in one photo, at whatever size and orientation they have, as cheaply as the photo allows."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sameface import geometry
from sameface.images import Photo
from sameface.models.aligner import Aligner
from sameface.models.detectors import Detector
from sameface.parallel import ordered_map
from sameface.types import Covering, Face, FaceChoice, Floats, Pixels

# A second face at least this share of the largest one's side makes a photo ambiguous.
COMPARABLE = 0.5
_CANVASES = (192, 480, 1280)
# To list every face, the photo is also seen enlarged by half or more. Each size is one more model to compile.
_FINE_CANVASES = (480, 736, 960, 1280)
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


class _Canvas(NamedTuple):
    """How the detector is shown the photo: centred on a black square, and turned."""

    side: int
    fill: float  # the share of the side that the photo spans
    turns: int  # quarter turns


class _Sighting(NamedTuple):
    face: Face
    belief: float  # the detector's score, lowered by any doubt that the face is upright


class _View(NamedTuple):
    merit: float
    sightings: list[_Sighting]
    turns: int


class Search:
    def __init__(self, detector: Detector, aligner: Aligner, photo: Photo, choice: FaceChoice) -> None:
        self._detector, self._aligner, self._photo, self._choice = detector, aligner, photo, choice
        self._longest = max(photo.width, photo.height)
        self._detected: dict[_Canvas, list[Face]] = {}

    def main_faces(self) -> tuple[list[Face], int]:
        """The faces that matter to the choice, the chosen one first, and the photo's quarter turns."""
        if not (views := list(self._views())):
            # Detectors barely see a masked profile. The aligner can vouch for one, though not enough for a decision.
            faint = (self._scan(_Canvas(_CANVASES[0], fill, 0), _FAINT) for fill in _LAST_FILLS)
            return [face for face, _ in max(faint, key=lambda found: found[0].belief if found else 0)], 0
        best = max(views, key=lambda view: view.merit)
        faces = [sighting.face for sighting in best.sightings]
        for view in views:
            # A clearer face in one view, such as a print held sideways, does not cancel a face in another.
            if view is not best and view.turns in (0, best.turns):
                faces += [face for face, belief in view.sightings if belief >= _PLAUSIBLE and _is_new(face.box, faces)]
        faces.sort(key=self._rank)
        return [face for face in faces if face.size >= COMPARABLE * faces[0].size], best.turns

    def every_face(self) -> list[Face]:
        faces, turns = self.main_faces()
        faces = [face for face in faces if face.confidence >= _LIKELY.score]
        canvases = [_Canvas(_CANVASES[0], _FIRST_FILLS[0], turns)]
        if self._longest > _CANVASES[0]:
            finest = next((side for side in _FINE_CANVASES if side >= 1.5 * self._longest), _FINE_CANVASES[-1])
            canvases.append(_Canvas(finest, 1.0, turns))
        for canvas in canvases:
            found = self._detect(canvas, _SURE)
            fresh = [rough for rough in found if rough.confidence >= _SURE.score and _is_new(rough.box, faces)]
            faces += [seen.face for seen in ordered_map(lambda rough: self._examine(rough, _SURE), fresh) if seen]
        return sorted(faces, key=self._rank)

    def _views(self) -> Iterator[_View]:
        """Views that show a face, at more sizes and turns until one is convincing."""
        sizes = [(_CANVASES[0], fill) for fill in _FIRST_FILLS]
        sizes += [(side, 1.0) for below, side in itertools.pairwise(_CANVASES) if self._longest > below]
        best_merit, too_coarse = 0.0, 0
        for side, fill in sizes:
            for turns in range(4 if side > too_coarse else 0):
                bar = _LIKELY if (side, turns) == (_CANVASES[0], 0) else _SURE
                if not (sightings := self._scan(_Canvas(side, fill, turns), bar)):
                    continue
                well_seen = side == sizes[-1][0] or sightings[0].face.size * side * fill / self._longest >= _WELL_SEEN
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

    def _scan(self, canvas: _Canvas, bar: _Bar) -> list[_Sighting]:
        """The faces on one canvas that matter to the choice, the chosen one first."""
        sightings: list[_Sighting] = []
        for rough in self._detect(canvas, bar)[:_CROWD]:
            if sightings and (self._choice != "only" or rough.size < COMPARABLE * sightings[0].face.size):
                break
            if sighting := self._examine(rough, _RIVAL if sightings else bar):
                sightings.append(sighting)
        return sightings

    def _detect(self, canvas: _Canvas, bar: _Bar) -> list[Face]:
        """Faces as the detector alone sees them, down to the faintest that could be a rival, in order of rank."""
        if canvas not in self._detected:  # A second look at a canvas never has a lower bar.
            pixels, to_photo = self._draw(canvas)
            boxes, landmarks, scores = self._detector(pixels, min(bar.score, _RIVAL.score))
            boxes, landmarks = geometry.transform_boxes(boxes, to_photo), geometry.transform(landmarks, to_photo)
            found = (Face(*parts, Covering.NONE, 0) for parts in zip(boxes, landmarks, scores.tolist(), strict=True))
            self._detected[canvas] = sorted(found, key=self._rank)
        return self._detected[canvas]

    def _examine(self, rough: Face, bar: _Bar) -> _Sighting | None:
        if rough.confidence < bar.score:
            return None
        pixels, scale = self._photo.view(geometry.CROP_SIDE / max(rough.size, 1))
        to_view = geometry.resizing(scale, scale)
        aligned = self._aligner(pixels, geometry.transform(rough.landmarks, to_view))
        if aligned.upright < bar.upright:
            return None
        landmarks = geometry.transform(aligned.landmarks, geometry.invert(to_view))
        face = Face(rough.box, landmarks, rough.confidence, aligned.covering, aligned.blur)
        return _Sighting(face, rough.confidence * aligned.upright**_DOUBT)

    def _rank(self, face: Face) -> float:
        """Lowest for the face to choose."""
        if self._choice != "center":
            return -face.size
        left, top, right, bottom = face.box.tolist()
        return float(np.hypot(left + right - self._photo.width, top + bottom - self._photo.height))

    def _draw(self, canvas: _Canvas) -> tuple[Pixels, Floats]:
        """The canvas's pixels, and the transform back to the photo."""
        (side, fill, turns), photo = canvas, self._photo
        scale = side * fill / self._longest
        if side > _CANVASES[0]:
            scale = min(scale, 2.0)
        width, height = max(round(photo.width * scale), 1), max(round(photo.height * scale), 1)
        left, top = (side - width) // 2, (side - height) // 2
        pixels = np.zeros((side, side, 3), np.uint8)
        pixels[top : top + height, left : left + width] = geometry.resize(photo.view(0.75 * scale)[0], width, height)
        to_canvas = geometry.resizing(width / photo.width, height / photo.height)
        to_canvas[:, 2] += (left, top)
        turn, middle = (-1j) ** turns, complex(side - 1, side - 1) / 2
        to_canvas = geometry.compose(geometry.similarity(turn, middle * (1 - turn)), to_canvas)
        return geometry.quarter_turned(pixels, turns), geometry.invert(to_canvas)


def _is_new(box: Floats, known: list[Face]) -> bool:
    boxes = np.array([face.box for face in known]).reshape(-1, 4)
    return not (geometry.overlap(box[None], boxes) > 0.1).any()
