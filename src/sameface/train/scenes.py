"""Training pictures for the detector: crops of WIDER FACE scenes, or scenes composed from single faces."""

from typing import NamedTuple, cast

import cv2
import numpy as np

from sameface import geometry
from sameface.datasets.wider import Scene
from sameface.errors import ImageError
from sameface.images import Photo
from sameface.occlusion import cover
from sameface.train import augment, teacher
from sameface.train.teacher import LabelledFace
from sameface.types import Covering, Floats, Pixels

_CROPS = (0.3, 0.45, 0.6, 0.8, 1.0)


class Picture(NamedTuple):
    pixels: Pixels
    boxes: Floats
    landmarks: Floats


def crop_scene(scene: Scene, side: int, rng: np.random.Generator | None) -> Picture:
    """A random square, mirrored at random; or with no `rng`, the whole scene."""
    try:
        pixels = Photo(scene.path).view()[0]
    except ImageError as error:
        raise ImageError(f"{scene.path}: {error}") from error
    size = np.array(pixels.shape[1::-1], float)
    span, origin = size.max(), np.zeros(2)
    if rng:
        span = size.min() * rng.choice(_CROPS)
        origin = rng.uniform(0, size - span)
        if len(scene.boxes):  # a crop with no face teaches little
            centre = scene.boxes[rng.integers(len(scene.boxes))].reshape(2, 2).mean(axis=0)
            origin = origin.clip(centre - 0.9 * span, centre - 0.1 * span)
    matrix = geometry.similarity(side / span, -complex(*origin) * side / span)
    landmarks = scene.landmarks
    if rng and rng.random() < 0.5:
        matrix, landmarks = geometry.compose(geometry.mirroring(side), matrix), landmarks[:, geometry.MIRRORED]
    boxes = geometry.transform_boxes(scene.boxes, matrix)
    inside = (np.abs(boxes.reshape(-1, 2, 2).mean(axis=1) - side / 2) < side / 2).all(axis=1)
    view = geometry.warp(pixels, matrix, side)
    return Picture(
        augment.relight(view, rng) if rng else view, boxes[inside], geometry.transform(landmarks[inside], matrix)
    )


def compose_scene(faces: list[LabelledFace], side: int, rng: np.random.Generator) -> Picture:
    """A few faces of many sizes, half of them covered, on a collage of what surrounds other faces."""
    corner = faces[rng.integers(len(faces))].pixels[10:60, 15:55]
    pixels = geometry.resize(corner, side, side) // 2 + geometry.resize(
        rng.integers(0, 128, (6, 6, 3), np.uint8), side, side
    )
    taken, boxes, landmarks = np.zeros((0, 4)), [], []
    for _ in range(rng.integers(2, 12)):
        face = faces[rng.integers(len(faces))]
        factor = np.exp(complex(rng.uniform(np.log(0.15), np.log(side / teacher.SIDE * 0.9)), rng.normal(0, 0.12)))
        centre = complex(*rng.uniform(50 * abs(factor), side - 50 * abs(factor), 2))
        matrix = geometry.similarity(factor, centre - factor * complex(teacher.SIDE, teacher.SIDE) / 2)
        extent = np.array([centre.real, centre.imag] * 2) + 75 * abs(factor) * np.array([-1, -1, 1, 1])
        if geometry.overlap(extent[None], taken).any():
            continue
        head = face.pixels
        if face.covering == Covering.NONE and rng.random() < 0.5:
            head = cover(head, face.landmarks, str(rng.choice(["mask", "mask", "sunglasses", "mask+cap"])), rng)
        shown = cv2.circle(np.zeros(head.shape[:2], np.uint8), (96, 96), 75, (1,), -1) * face.pixels.any(axis=2)
        pixels = cast(
            Pixels, cv2.copyTo(geometry.warp(head, matrix, side), cv2.warpAffine(shown, matrix, (side, side)), pixels)
        )
        middle = geometry.transform(face.box.reshape(2, 2).mean(axis=0), matrix)
        half = (face.box[2:] - face.box[:2]) * abs(factor) / 2
        taken = np.vstack([taken, extent])
        boxes.append([*(middle - half), *(middle + half)])
        landmarks.append(geometry.transform(face.landmarks, matrix))
    return Picture(augment.relight(pixels, rng), np.array(boxes), np.array(landmarks))
