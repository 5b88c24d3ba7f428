"""Drawing aids for textures: soft edges, noise and printed patterns."""

import string
from typing import cast

import cv2
import numpy as np

from sameface.types import Floats


def edge(distance: Floats, softness: float = 0.015) -> Floats:
    """1 where `distance` is positive and 0 where it is negative."""
    return (0.5 + distance / (2 * softness)).clip(0, 1)


def line(distance: Floats, half_width: float) -> Floats:
    return edge(half_width - np.abs(distance))


def noise(rng: np.random.Generator, side: int, rows: int, columns: int) -> Floats:
    """Smooth noise with about that many blobs down and across."""
    coarse = rng.standard_normal((rows, columns), np.float32)
    return cast(Floats, cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC))


def print_pattern(rng: np.random.Generator, across: Floats, y: Floats) -> Floats:
    """How much of the second colour each point takes."""
    side, period, turn = len(y), rng.uniform(0.14, 0.45), rng.choice([0, 0.8, 1.57, rng.uniform(0, 3)])
    first = np.cos((across * np.cos(turn) + y * np.sin(turn)) * 2 * np.pi / period)
    second = np.cos((y * np.cos(turn) - across * np.sin(turn)) * 2 * np.pi / period)
    blobs = int(rng.integers(9, 40))
    match rng.integers(7):
        case 0:
            return edge(first - rng.uniform(0, 0.7), 0.15)
        case 1:
            return edge(first + second - rng.uniform(0.8, 1.5), 0.12)
        case 2:
            return (edge(first, 0.15) + edge(second, 0.15)) / 2
        case 3:
            return edge(noise(rng, side, blobs, blobs) - rng.uniform(0, 0.8), 0.1)
        case 4:
            offset = np.hypot(across - rng.choice([0, -0.6, 0.6]), y - rng.uniform(0.9, 1.3))
            return edge(rng.uniform(0.15, 0.45) - offset) * edge(noise(rng, side, 50, 50) + 0.3, 0.2)
    return _lettering(rng, side)


def _lettering(rng: np.random.Generator, side: int) -> Floats:
    sheet = np.zeros((512, 768), np.uint8)
    for row in range(rng.integers(1, 3)):
        word = "".join(rng.choice(list(string.ascii_uppercase), rng.integers(3, 9)))
        size = rng.uniform(1.2, 2.2)
        (width, _), _ = cv2.getTextSize(word, cv2.FONT_HERSHEY_SIMPLEX, size, 4)
        cv2.putText(sheet, word, (384 - width // 2, 300 + 70 * row), cv2.FONT_HERSHEY_SIMPLEX, size, (255,), 4)
    return cv2.resize(sheet, (side, side), interpolation=cv2.INTER_AREA).astype(np.float32) / 255
