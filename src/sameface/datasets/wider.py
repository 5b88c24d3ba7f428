"""WIDER FACE's `label.txt` with five landmarks, as RetinaFace's authors publish it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sameface.datasets.text import numbered_lines, relative_path
from sameface.errors import DataError
from sameface.types import Floats


@dataclass(frozen=True, slots=True)
class Scene:
    path: Path
    boxes: Floats  # (N, 4): left, top, right, bottom
    landmarks: Floats  # (N, 5, 2): NaN for a face that has none


def read_wider(path: Path) -> list[Scene]:
    faces: list[tuple[Path, list[list[float]]]] = []
    for number, line in numbered_lines(path):
        if line.startswith("#"):
            faces.append((relative_path(path.parent / "images", line[1:].strip()), []))
            continue
        try:
            values = [float(word) for word in line.split()]
        except ValueError:
            values = []
        if not faces or len(values) not in (4, 19, 20) or not all(abs(value) < 1e6 for value in values):
            raise DataError.at(path, number, "expected '# image', or after it a face of 4 or 20 numbers.")
        faces[-1][1].append((values + [-1.0] * 15)[:19])
    if not faces:
        raise DataError(f"{path} lists no images.")
    return [_scene(image, np.array(rows, np.float32).reshape(-1, 19)) for image, rows in faces]


def _scene(path: Path, rows: Floats) -> Scene:
    rows = rows[(rows[:, 2:4] > 0).all(axis=1)]  # WIDER FACE has a few boxes with no area
    landmarks = rows[:, 4:].reshape(-1, 5, 3)[:, :, :2].copy()
    landmarks[(landmarks == -1).all(axis=2).any(axis=1)] = np.nan
    return Scene(path, np.hstack([rows[:, :2], rows[:, :2] + rows[:, 2:4]]), landmarks)
