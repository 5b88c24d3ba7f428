"""Model-labelled faces for the aligner and the detector: a detector's answers, averaged over many views."""

import logging
from dataclasses import dataclass

import numpy as np

from sameface import geometry
from sameface.datasets.people import Sample, read_sets
from sameface.errors import DataError, FaceError, PhotoError
from sameface.images import Photo
from sameface.models.cards import load_model
from sameface.models.detectors import Detector, OnnxDetector
from sameface.parallel import ordered_map, tracked
from sameface.train.recipe import Job
from sameface.types import Covering, Floats, Pixels

log = logging.getLogger("sameface")
SIDE = 192
CENTRED = geometry.TEMPLATE + (SIDE - geometry.CROP_SIDE) / 2
_VIEWS = 10


@dataclass(frozen=True, slots=True)
class LabelledFace:
    pixels: Pixels  # the aligned face with its surroundings, black where the photo ends
    landmarks: Floats
    box: Floats
    covering: Covering
    zoom: float  # how much the photo was enlarged
    person: str


def jitter(rng: np.random.Generator, centre: complex, turn: float, zoom: float, shift: float) -> Floats:
    """A random similarity about `centre`, with these standard deviations."""
    factor = np.exp(complex(rng.normal(0, zoom), rng.normal(0, turn)))
    return geometry.similarity(factor, centre * (1 - factor) + complex(*rng.normal(0, shift, 2)))


def label_faces(job: Job) -> list[LabelledFace]:
    detector = OnnxDetector(load_model(job.detector, "detector"))
    samples = [sample for root in job.data for found in read_sets(root).values() for sample in found]

    def attempt(sample: Sample) -> LabelledFace | None:
        try:
            return _label(detector, sample)
        except PhotoError as error:
            log.warning("Skipped %s: %s", sample.name, error)
            return None

    labelled = tracked(ordered_map(attempt, samples), "Labelling", len(samples), job.progress)
    if not (faces := [face for face in labelled if face]):
        raise DataError("No usable face was found in the training data.")
    return faces


def _label(detector: Detector, sample: Sample) -> LabelledFace:
    pixels, _ = Photo(sample.source).view()
    height, width = pixels.shape[:2]
    scale = 0.7 * SIDE / max(height, width)
    middle = complex(SIDE, SIDE) / 2
    points = _observe(detector, pixels, geometry.similarity(scale, middle - scale * complex(width, height) / 2))
    if points is None:
        raise FaceError("No face was found.")
    rng = np.random.default_rng(0)
    views = [points]
    for number in range(_VIEWS):
        upright = geometry.fit_similarity(np.median(views, axis=0)[:5], (CENTRED - SIDE / 2) * 0.85 + SIDE / 2)
        matrix = geometry.compose(jitter(rng, middle, 0.05, 0.12, 4), upright)
        if (seen := _observe(detector, pixels, matrix, mirror=number % 2 == 1)) is not None:
            views.append(seen)
    points = np.mean(views[1:] or views, axis=0)
    matrix = geometry.fit_similarity(points[:5], CENTRED)
    points = geometry.transform(points, matrix)
    box = np.concatenate([points[5:].min(axis=0), points[5:].max(axis=0)])
    covering = sample.covering or Covering.NONE
    return LabelledFace(
        geometry.warp(pixels, matrix, SIDE), points[:5], box, covering, geometry.scale_of(matrix), sample.person
    )


def _observe(detector: Detector, pixels: Pixels, matrix: Floats, *, mirror: bool = False) -> Floats | None:
    """The central face's five landmarks and two box corners, in the photo."""
    if mirror:
        matrix = geometry.compose(geometry.mirroring(SIDE), matrix)
    found = detector(geometry.warp(pixels, matrix, SIDE), 0.4)
    if not len(found.scores):
        return None
    central = np.linalg.norm(found.landmarks.mean(axis=1) - SIDE / 2, axis=1).argmin()
    landmarks, box = found.landmarks[central], found.boxes[central]
    if mirror:
        landmarks, box = landmarks[geometry.MIRRORED], box[[2, 1, 0, 3]]
    return geometry.transform(np.vstack([landmarks, box.reshape(2, 2)]), geometry.invert(matrix))
