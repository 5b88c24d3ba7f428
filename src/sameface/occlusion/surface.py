"""The 3D shapes that coverings lie on, and how they look from a given pose.

A surface is a stack of horizontal outlines round the head. Under yaw each outline stays in its own
row, and under pitch each column stays in its own, so two scanline passes replace a depth buffer.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple, cast

import cv2
import numpy as np

from sameface.types import Floats

ROWS, COLUMNS = 48, 56
SWEEP = np.radians(112)  # from the nose to behind each ear


@dataclass(frozen=True)
class Surface:
    # From top to bottom: y, half width, z of the widest point, z of the front, and height of the nose ridge.
    outlines: tuple[tuple[float, float, float, float, float], ...]
    ridge_width: float = 0.42
    flatness: float = 0.15  # 0 is an ellipse; 1 is nearly a box

    @functools.cache  # noqa: B019 - surfaces are constants
    def grid(self, rows: int = ROWS, columns: int = COLUMNS) -> tuple[Floats, Floats, Floats, Floats]:
        """x, y, z and the angle round the head, at each point of a texture of this size."""
        table = np.array(self.outlines)
        heights = np.linspace(table[0, 0], table[-1, 0], rows)
        smooth = np.linspace(-0.1, 0.1, 7)
        width, axis, front, ridge = (
            np.interp(heights[:, None] + smooth, table[:, 0], column).mean(axis=1, keepdims=True)
            for column in table.T[1:]
        )
        angle, y = np.meshgrid(np.linspace(-SWEEP, SWEEP, columns), heights)
        bulge = 1 + self.flatness * 0.36 * np.sin(2 * angle) ** 2
        x = width * np.sin(angle) * bulge
        z = axis + (front - axis) * np.cos(angle) * bulge + ridge * np.exp(-((x / self.ridge_width) ** 2))
        return x.astype(np.float32), y.astype(np.float32), z.astype(np.float32), angle.astype(np.float32)

    @functools.cache  # noqa: B019
    def normals(self) -> Floats:
        points = np.dstack(self.grid()[:3])
        normals = np.cross(np.gradient(points, axis=1), np.gradient(points, axis=0))
        return cast(Floats, normals / np.linalg.norm(normals, axis=2, keepdims=True))


class View(NamedTuple):
    # (ROWS, COLUMNS, 4): the surface's column and row, its shade, and the distance inside its silhouette.
    maps: Floats
    to_head: Floats  # from the maps' pixels to the turned head's x and y


def view(surface: Surface, yaw: float, pitch: float, light: Floats) -> View:
    """Look at `surface` from a pose, lit from `light`, a direction in the picture."""
    side = -1.0 if yaw < 0 else 1.0  # Surfaces are symmetric, so a left turn is a mirrored right turn.
    cos, sin = float(np.cos(yaw)), abs(float(np.sin(yaw)))
    x, y, z, _ = surface.grid()
    turned = x * cos + z * sin
    # Scanning from the near ear, whatever falls behind the running maximum is hidden.
    left = turned.min(axis=1, keepdims=True)
    turned = np.where(np.arange(COLUMNS) < turned.argmin(axis=1)[:, None], left, turned)
    across, column = _scan(turned, COLUMNS)
    inside = np.minimum(across - left, turned.max(axis=1, keepdims=True) - across)

    rows = np.repeat(np.arange(ROWS, dtype=np.float32)[:, None], COLUMNS, axis=1)
    local_light = np.array([side * light[0] * cos - light[2] * sin, light[1], side * light[0] * sin + light[2] * cos])
    shade = 0.5 + 0.55 * (surface.normals() @ local_light.astype(np.float32)).clip(0)
    depth, shade = cv2.split(cv2.remap(cv2.merge([z * cos - x * sin, shade]), column, rows, cv2.INTER_LINEAR))
    lowered = (y * float(np.cos(pitch)) + depth * float(np.sin(pitch))).T
    down, row = _scan(lowered, ROWS)
    row = np.ascontiguousarray(row.T)
    columns = np.repeat(np.arange(COLUMNS, dtype=np.float32)[None], ROWS, axis=0)
    upright = cv2.merge([column if side > 0 else COLUMNS - 1 - column, rows, shade, inside.astype(np.float32)])
    maps = cv2.remap(upright, columns, row, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    ends = np.minimum(down[:, None] - lowered.min(axis=1), lowered.max(axis=1) - down[:, None])
    maps[..., 3] = np.minimum(maps[..., 3], ends)
    to_head = np.array([[side * (across[1] - across[0]), 0, side * across[0]], [0, down[1] - down[0], down[0]]])
    return View(cast(Floats, maps), to_head)


def _scan(positions: Floats, count: int) -> tuple[Floats, Floats]:
    """Evenly spaced positions, and for each line the fractional index that first reaches them."""
    lines, length = positions.shape
    reached = np.maximum.accumulate(positions, axis=1)
    samples = np.linspace(reached.min() - 0.06, reached.max() + 0.06, count)
    # Lines are laid end to end, far apart, so that one interpolation serves them all.
    offsets = 16.0 * np.arange(lines)[:, None]
    wanted = np.minimum(np.maximum(samples, reached[:, :1] + 1e-4), reached[:, -1:] - 1e-4)
    found = np.interp(wanted + offsets, (reached + offsets).ravel(), np.arange(lines * length, dtype=float))
    return samples, (found - length * np.arange(lines)[:, None]).astype(np.float32)


_JAW = ((1.55, 0.9, -0.85, 0.27, 0.1), (1.85, 0.63, -0.55, 0.2, 0.04), (2.08, 0.18, -0.3, -0.08, 0))
FLAT_MASK = Surface(
    ((-0.15, 1.2, -1.3, 0.13, 0.12), (0.25, 1.2, -1.3, 0.16, 0.26), (0.62, 1.17, -1.3, 0.26, 0.38),
     (1.15, 1.07, -1.15, 0.31, 0.22), *_JAW),
)  # fmt: skip
CUP_MASK = Surface(
    ((-0.15, 1.2, -1.3, 0.13, 0.12), (0.25, 1.2, -1.3, 0.16, 0.3), (0.62, 1.17, -1.3, 0.26, 0.5),
     (1.1, 1.08, -1.15, 0.33, 0.52), (1.5, 0.92, -0.88, 0.3, 0.3), *_JAW[1:]),
    ridge_width=0.52,
)  # fmt: skip
SCARF = Surface(
    ((0.0, 1.25, -1.3, 0.16, 0.16), (0.62, 1.27, -1.3, 0.3, 0.36), (1.2, 1.25, -1.3, 0.36, 0.2),
     (1.9, 1.05, -1.3, 0.3, 0.05), (2.35, 1.12, -1.4, -0.1, 0), (2.9, 1.3, -1.4, 0.0, 0)),
)  # fmt: skip
GLASSES = Surface(((-0.6, 1.17, -1.2, 0.33, 0), (0.75, 1.15, -1.2, 0.29, 0)), flatness=0.85)
CAP = Surface(
    ((-2.1, 0.25, -1.2, -0.9, 0), (-1.85, 0.85, -1.2, -0.2, 0), (-1.4, 1.18, -1.25, 0.2, 0),
     (-0.85, 1.29, -1.3, 0.36, 0), (-0.7, 1.3, -1.3, 0.7, 0.15), (-0.5, 1.32, -1.3, 1.15, 0.25),
     (-0.2, 1.32, -1.3, 1.15, 0.25)),
    ridge_width=0.9,
)  # fmt: skip
BARE_HEAD = Surface(
    ((-1.8, 0.4, -1.3, -0.7, 0), (-1.4, 0.95, -1.3, -0.1, 0), (-0.9, 1.15, -1.3, 0.14, 0.02),
     (-0.35, 1.2, -1.3, 0.2, 0.06), (0.0, 1.2, -1.3, 0.08, 0.13), (0.6, 1.17, -1.3, 0.15, 0.48),
     (0.8, 1.14, -1.3, 0.15, 0.14), (1.13, 1.07, -1.3, 0.17, 0.17), (1.45, 0.98, -1.3, 0.12, 0.07),
     (1.75, 0.9, -1.3, 0.12, 0.1), (1.98, 0.85, -1.35, -0.55, 0), (2.7, 0.85, -1.5, -0.8, 0)),
    ridge_width=0.24,
)  # fmt: skip
