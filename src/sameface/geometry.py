"""The landmark template, the similarity fit and the warp. Transforms are 2x3 matrices."""

from typing import cast

import cv2
import numpy as np

from sameface.types import Floats, Pixels

CROP_SIDE = 112
TEMPLATE = np.array(
    [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]]
)
# The landmarks' order in a mirrored picture.
MIRRORED = [1, 0, 2, 4, 3]


def as_complex(points: Floats) -> np.ndarray:
    return np.ascontiguousarray(points, np.float64).view(np.complex128)[..., 0]


def similarity(factor: complex, shift: complex) -> Floats:
    """The transform z -> factor * z + shift."""
    return np.array([[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag]])


def fit_similarity(points: Floats, target: Floats = TEMPLATE) -> Floats:
    """The least-squares rotation, scale and shift that takes `points` to `target`."""
    source, goal = as_complex(points), as_complex(target)
    centre = source.sum() / len(source)
    source = source - centre
    factor = np.vdot(source, goal) / max(np.vdot(source, source).real, 1e-12)
    return similarity(factor, goal.sum() / len(goal) - factor * centre)


def scale_of(matrix: Floats) -> float:
    return float(abs(matrix[0, 0] * matrix[1, 1] - matrix[0, 1] * matrix[1, 0]) ** 0.5)


def transform(points: Floats, matrix: Floats) -> Floats:
    return points @ matrix[:, :2].T + matrix[:, 2]


def invert(matrix: Floats) -> Floats:
    return cast(Floats, cv2.invertAffineTransform(matrix))


def compose(second: Floats, first: Floats) -> Floats:
    result = second[:, :2] @ first
    result[:, 2] += second[:, 2]
    return result


def resizing(scale_x: float, scale_y: float) -> Floats:
    """Where a resize moves pixel centres."""
    return np.array([[scale_x, 0, (scale_x - 1) / 2], [0, scale_y, (scale_y - 1) / 2]])


def mirroring(width: int) -> Floats:
    return np.array([[-1.0, 0, width - 1], [0, 1, 0]])


def transform_boxes(boxes: Floats, matrix: Floats) -> Floats:
    """For transforms that keep boxes square to the axes."""
    ends = transform(boxes.reshape(-1, 2, 2), matrix)
    return np.concatenate([ends.min(axis=1), ends.max(axis=1)], axis=1)


def corners(width: float, height: float) -> Floats:
    return np.array([[0, 0], [width, 0], [0, height], [width, height]], float)


def window(points: Floats, pixels: Pixels, margin: float = 0) -> tuple[int, int, int, int]:
    """Left, top, right and bottom of the part of `pixels` that holds the points."""
    limit = pixels.shape[1::-1]
    left, top = (points.min(axis=0) - margin).clip(0, limit).tolist()
    right, bottom = (points.max(axis=0) + margin + 1).clip(0, limit).tolist()
    return int(left), int(top), int(right), int(bottom)


def resize(pixels: Pixels, width: int, height: int) -> Pixels:
    """Resize without aliasing. Halving is OpenCV's fast case, so large steps are made of halvings."""
    halvings = min(int(np.log2(max(pixels.shape[1] / width, 1) / 0.75)), 2)
    small = cv2.resize(pixels, (width << halvings, height << halvings))
    for step in reversed(range(halvings)):
        small = cv2.resize(small, (width << step, height << step), interpolation=cv2.INTER_AREA)
    return cast(Pixels, small)


def quarter_turned(pixels: Pixels, turns: int) -> Pixels:
    """Anticlockwise."""
    codes = cv2.ROTATE_90_COUNTERCLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_CLOCKWISE
    return cast(Pixels, cv2.rotate(pixels, codes[turns - 1])) if turns else pixels


def warp(pixels: Pixels, matrix: Floats, side: int = CROP_SIDE) -> Pixels:
    """A square crop through `matrix`: bilinear, with a black border."""
    scale = scale_of(matrix)
    if 0 < scale < 0.5:
        # Bilinear sampling alone would alias on a large face.
        left, top, right, bottom = window(transform(corners(side, side), invert(matrix)), pixels, 2 / scale)
        width, height = round((right - left) * scale * 1.3), round((bottom - top) * scale * 1.3)
        if width and height:
            pixels = resize(pixels[top:bottom, left:right], width, height)
            restore = resizing((right - left) / width, (bottom - top) / height)
            restore[:, 2] += (left, top)
            matrix = compose(matrix, restore)
    return cast(Pixels, cv2.warpAffine(pixels, matrix, (side, side)))


def overlap(first: Floats, second: Floats) -> Floats:
    """Intersection over union of every box in `first` with every box in `second`."""
    low = np.maximum(first[:, None, :2], second[None, :, :2])
    high = np.minimum(first[:, None, 2:], second[None, :, 2:])
    shared = (high - low).clip(0).prod(axis=2)
    areas = [(boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (first, second)]
    return cast(Floats, shared / np.maximum(areas[0][:, None] + areas[1][None] - shared, 1e-9))
