"""YuNet, SCRFD and RetinaFace: the same question, and three ways to read the answer."""

import functools
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import cv2
import numpy as np

from sameface.geometry import overlap
from sameface.models.cards import Model
from sameface.models.runtime import Network, load_network, to_input
from sameface.types import Floats, Pixels

STRIDES = (8, 16, 32)
ANCHOR_SIZES = ((16, 32), (64, 128), (256, 512))
CENTRE_VARIANCE, SIZE_VARIANCE = 0.1, 0.2
_SAME_FACE_OVERLAP = 0.3
# From this size on, bfloat16 halves YuNet's time. The aligner corrects the little that it moves the landmarks.
_BFLOAT16_SIDE = 640
_SEVERAL_CORES_SIDE = 480


class Detections(NamedTuple):
    boxes: Floats  # (N, 4): left, top, right, bottom
    landmarks: Floats  # (N, 5, 2)
    scores: Floats  # (N,)


class Detector(Protocol):
    def __call__(self, canvas: Pixels, min_score: float) -> Detections:
        """The faces on a square RGB canvas whose side is a multiple of 32."""


class OnnxDetector:
    def __init__(self, model: Model, device: str = "cpu") -> None:
        self._model, self._device = model, device
        self._networks: dict[int, Network] = {}
        self._lock = threading.Lock()

    def __call__(self, canvas: Pixels, min_score: float) -> Detections:
        side, card = len(canvas), self._model.card
        with self._lock:
            if side not in self._networks:
                self._networks[side] = load_network(
                    self._model,
                    card.weights,
                    (1, 3, side, side),
                    self._device,
                    bfloat16=card.kind == "yunet" and side >= _BFLOAT16_SIDE,
                    several_cores=side >= _SEVERAL_CORES_SIDE,
                )
        outputs = self._networks[side](to_input(canvas, card.preprocessing))
        return merge_overlaps(_DECODERS[card.kind](outputs, side, min_score))


def merge_overlaps(found: Detections) -> Detections:
    """Non-maximum suppression in which the anchors of one face vote, which steadies its landmarks."""
    boxes, landmarks, scores = found
    if not len(scores):
        return found
    rectangles = np.concatenate([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], axis=1)
    kept = cv2.dnn.NMSBoxes(rectangles, scores, 0, _SAME_FACE_OVERLAP)  # type: ignore[arg-type]
    votes = (overlap(boxes[kept], boxes) > 0.6) * scores**4 + 1e-12
    votes /= votes.sum(axis=1, keepdims=True)
    return Detections(votes @ boxes, (votes @ landmarks.reshape(-1, 10)).reshape(-1, 5, 2), scores[kept])


@functools.cache
def _cells(side: int, anchors: int) -> Floats:
    """Rows of x, y and stride, ordered by level, row, column and anchor."""
    levels = []
    for stride in STRIDES:
        y, x = np.mgrid[0:side:stride, 0:side:stride].reshape(2, -1)
        levels.append(np.stack([x, y, np.full_like(x, stride)], axis=1).repeat(anchors, axis=0))
    return np.concatenate(levels).astype(np.float32)


@functools.cache
def retinaface_anchors(side: int) -> Floats:
    """Rows of centre x, centre y and size."""
    cells = _cells(side, 2)
    sizes = np.array(ANCHOR_SIZES)[np.searchsorted(STRIDES, cells[:, 2]), np.arange(len(cells)) % 2]
    return np.column_stack([cells[:, :2] + cells[:, 2:] / 2, sizes]).astype(np.float32)


def _join(levels: Sequence[Floats], width: int) -> Floats:
    return np.concatenate([level.reshape(-1, width) for level in levels])


def _detections(origin: Floats, step: Floats, edges: Floats, points: Floats, scores: Floats) -> Detections:
    """Box corners and landmarks, both given in steps from their cell's origin."""
    boxes = origin[:, None] + edges.reshape(-1, 2, 2) * step[:, None]
    return Detections(boxes.reshape(-1, 4), origin[:, None] + points.reshape(-1, 5, 2) * step[:, None], scores)


def _edges(centre: Floats, size: Floats) -> Floats:
    return np.concatenate([centre - size / 2, centre + size / 2], axis=1)


def decode_yunet(outputs: list[Floats], side: int, min_score: float) -> Detections:
    classes, objects, boxes, points = (
        _join(outputs[3 * head : 3 * head + 3], width) for head, width in enumerate((1, 1, 4, 10))
    )
    scores = np.sqrt(classes * objects)[:, 0]
    kept = np.flatnonzero(scores >= min_score)
    cells, boxes = _cells(side, 1)[kept], boxes[kept]
    return _detections(
        cells[:, :2], cells[:, 2:], _edges(boxes[:, :2], np.exp(boxes[:, 2:])), points[kept], scores[kept]
    )


def decode_scrfd(outputs: list[Floats], side: int, min_score: float) -> Detections:
    # Exports differ in the order of their outputs; shapes do not.
    by_level = sorted(outputs, key=lambda output: -output.size)
    scores, distances, points = (
        _join([output for output in by_level if output.shape[-1] == width], width) for width in (1, 4, 10)
    )
    kept = np.flatnonzero(scores >= min_score)
    cells = _cells(side, 2)[kept]
    return _detections(cells[:, :2], cells[:, 2:], distances[kept] * [-1, -1, 1, 1], points[kept], scores[kept, 0])


def decode_retinaface(outputs: list[Floats], side: int, min_score: float) -> Detections:
    boxes, classes, points = (output[0] for output in outputs)
    kept = np.flatnonzero(classes[:, 1] >= min_score)
    anchors, boxes = retinaface_anchors(side)[kept], boxes[kept]
    edges = _edges(CENTRE_VARIANCE * boxes[:, :2], np.exp(SIZE_VARIANCE * boxes[:, 2:]))
    return _detections(anchors[:, :2], anchors[:, 2:], edges, CENTRE_VARIANCE * points[kept], classes[kept, 1])


_DECODERS: dict[str, Callable[[list[Floats], int, float], Detections]] = {
    "yunet": decode_yunet,
    "scrfd": decode_scrfd,
    "retinaface": decode_retinaface,
}
