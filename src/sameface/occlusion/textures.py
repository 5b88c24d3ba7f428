"""Procedural textures, drawn in the coordinates of their surface.

A texture's four channels are the amounts of main colour, second colour and trim, and the opacity.
Colours are chosen later, so one cached texture serves any of them.
"""

from collections.abc import Callable
from typing import TypeAlias, cast

import cv2
import numpy as np

from sameface.occlusion.patterns import edge, line, noise, print_pattern
from sameface.types import Floats

Grid: TypeAlias = tuple[Floats, Floats, Floats, Floats]
Painter: TypeAlias = Callable[[np.random.Generator, Grid], Floats]


def _layers(body: Floats, relief: Floats, second: Floats | float, trim: Floats, shadow: float = 0.4) -> Floats:
    """Premultiplied channels, with the shadow that the covering casts on the skin."""
    lit = body * (1 - trim) * relief
    solid = np.maximum(body, trim)
    cast_shadow = shadow * cv2.GaussianBlur(solid.astype(np.float32), (0, 0), len(body) / 70)
    return np.dstack([lit * (1 - second), lit * second, trim, solid + (1 - solid) * cast_shadow]).astype(np.float32)


def _top_edge(rng: np.random.Generator, angle: Floats, drop: float) -> Floats:
    # Most people wear a mask high on the nose, and some at its tip.
    height = rng.uniform(0.1, 0.36) if rng.random() < 0.85 else rng.uniform(0.36, 0.58)
    cheek = 1 - np.exp(-((angle / rng.uniform(0.3, 0.5)) ** 2))
    return cast(Floats, height + drop * cheek + rng.normal(0, 0.02) * angle)


def _mask_outline(rng: np.random.Generator, grid: Grid, drop: float, reach: float) -> tuple[Floats, Floats, Floats]:
    """Distance inside the mask's edge, position from top (0) to chin (1), and the straps."""
    _, y, z, angle = grid
    top = _top_edge(rng, angle, drop)
    back = reach + 0.1 * np.sin((y - 0.4).clip(0, 1.1) * np.pi / 1.1)
    inside = np.minimum(y - top, z - back)
    behind = ((reach - z) / 0.9).clip(0)
    width = rng.uniform(0.016, 0.034)
    straps = np.maximum(line(y - top - 0.04 + behind * (top - 0.14), width), line(y - 1.45 + 0.6 * behind, width))
    return inside, (y - top) / (2.05 - top), straps * edge(back + 0.03 - z) * edge(z + 1.68)


def _creases(rng: np.random.Generator, angle: Floats, depth: float) -> Floats:
    """Cloth is pulled towards the ears, so its creases run sideways and deepen there."""
    side = len(angle)
    pulled = noise(rng, side, 22, 7) * (0.35 + np.abs(angle)) + noise(rng, side, 7, 9) * 0.6
    return cast(Floats, 0.94 + depth * pulled + 0.012 * noise(rng, side, 120, 120))


def surgical(rng: np.random.Generator, grid: Grid) -> Floats:
    angle = grid[3]
    inside, down, straps = _mask_outline(rng, grid, rng.uniform(0.06, 0.18), rng.uniform(-0.85, -0.55))
    # The pleats open at the nose and gather at the sides.
    spread = (down - 0.42) * (1 + 0.45 * angle**2) + 0.012 * noise(rng, len(angle), 5, 9)
    pleat = (spread * rng.uniform(5, 6.5) + rng.random()) % 1
    relief = 1 - (0.2 * np.exp(-pleat * 6) - 0.07 * pleat) * edge(0.33 - np.abs(spread), 0.05)
    hem = edge(0.075 - inside) * rng.uniform(0.2, 0.9)
    return _layers(edge(inside), relief * _creases(rng, angle, 0.028) - 0.08 * line(inside - 0.1, 0.008), hem, straps)


def n95(rng: np.random.Generator, grid: Grid) -> Floats:
    x, y, _, angle = grid
    inside, down, straps = _mask_outline(rng, grid, rng.uniform(0.22, 0.34), rng.uniform(-0.5, -0.3))
    rings = 1 - 0.035 * np.cos(np.hypot(x * 0.7, y - 1.1) * 34) - 0.12 * line(inside - 0.09, 0.012)
    clip = line(down - 0.07, 0.018) * edge(0.36 - np.abs(x))
    valve = edge(0.19 - np.hypot(x, (y - 1.15) * 0.9)) * (rng.random() < 0.35) * (0.5 + 0.25 * np.cos(y * 70))
    label = line(y - 0.92, 0.1) * edge(0.25 - np.abs(x)) * edge(np.cos(y * 85) * noise(rng, len(y), 60, 110) - 0.3, 0.3)
    marks = np.maximum(0.55 * clip, np.maximum(0.6 * valve, 0.45 * label))
    return _layers(edge(inside), rings * _creases(rng, angle, 0.01) * (1 - marks), 0.0, straps)


def kn95(rng: np.random.Generator, grid: Grid) -> Floats:
    x, y, _, angle = grid
    inside, down, straps = _mask_outline(rng, grid, rng.uniform(0.2, 0.34), rng.uniform(-0.75, -0.5))
    welds = line(inside - 0.07, 0.012) + sum(line(down - at + 0.1 * np.abs(angle), 0.006) for at in (0.34, 0.66))
    # The two panels meet at a fold, so each catches its own light.
    panels = 1 + rng.choice([-0.05, 0.05]) * np.tanh(x * 40) - 0.14 * line(x, 0.012)
    relief = panels * (1 - 0.16 * welds * (np.cos((x + y) * 70) > -0.3)) * _creases(rng, angle, 0.014)
    return _layers(edge(inside), relief, 0.0, straps)


def cloth(rng: np.random.Generator, grid: Grid, *, printed: bool = False) -> Floats:
    x, y, _, angle = grid
    inside, _, straps = _mask_outline(rng, grid, rng.uniform(0.1, 0.3), rng.uniform(-0.95, -0.55))
    seams = 1 - 0.18 * line(x, 0.008) * rng.integers(2) - 0.14 * line(inside - 0.06, 0.008)
    second = print_pattern(rng, angle * 1.25, y) if printed else edge(0.055 - inside) * (rng.random() < 0.25)
    return _layers(edge(inside), seams * _creases(rng, angle, rng.uniform(0.02, 0.06)), second, straps)


def patterned(rng: np.random.Generator, grid: Grid) -> Floats:
    return cloth(rng, grid, printed=True)


def picture(rng: np.random.Generator, grid: Grid, rgba: Floats) -> Floats:
    """A user's picture, stretched over the front of a mask. Its own channels are the three colours."""
    angle = grid[3]
    inside, down, straps = _mask_outline(rng, grid, 0.14, -0.75)
    height, width = rgba.shape[:2]
    columns, rows = ((angle / 2.7 + 0.5) * width).astype(np.float32), (down * height).astype(np.float32)
    front = cv2.remap(rgba, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    layers = _layers(edge(inside) * front[..., 3], _creases(rng, angle, 0.03), 0.0, straps)
    layers[..., :3] = layers[..., :1] * front[..., :3] + 0.85 * layers[..., 2:3]
    return layers


def scarf(rng: np.random.Generator, grid: Grid) -> Floats:
    _, y, _, angle = grid
    inside = np.minimum(y - _top_edge(rng, angle, 0.16) - 0.06, 2.85 - 0.3 * angle**2 - y)
    drape = (y - 0.35 * np.cos(angle) * y / 2 + 0.06 * noise(rng, len(y), 6, 6)) * rng.uniform(6, 10)
    relief = (0.72 + 0.3 * np.abs(np.sin(drape)) ** 0.6) * _creases(rng, angle, 0.04)
    second = print_pattern(rng, angle * 1.25, y) * (rng.random() < 0.5)
    return _layers(edge(inside), relief, second, np.zeros_like(y))


def sunglasses(rng: np.random.Generator, grid: Grid) -> Floats:
    x, y, z, _ = grid
    width, height, squareness = rng.uniform(0.41, 0.47), rng.uniform(0.25, 0.38), rng.uniform(2.1, 3.6)
    outward, down = np.abs(x) - 0.56, y - rng.uniform(0.03, 0.11)
    # Aviators droop towards the cheek, and nearly all frames are flatter along the brow.
    reach = np.where(down < 0, 0.8 * height, height * (1.08 + rng.uniform(-0.1, 0.5) * outward))
    radius = (np.abs(outward / width) ** squareness + np.abs(down / reach) ** squareness) ** (1 / squareness)
    inside = np.where(z > -0.35, (1 - radius) * height, -1)
    rim = rng.choice([0.012, 0.02, 0.035, 0.05])
    bridge = line(y + 0.08 - 1.5 * x**2, rim + 0.008) * edge(0.18 - np.abs(x))
    arms = line(y + 0.1 + 0.08 * z, rim + 0.012) * edge(np.abs(x) - 0.96) * edge(z + 1.45)
    frame = np.maximum(line(inside, rim), np.maximum(bridge, arms) * edge(-inside))
    sky = edge(noise(rng, len(y), 6, 22) - 2 * down - rng.uniform(0.4, 1.8), 0.5) * rng.uniform(0.15, 0.7)
    opacity = (rng.uniform(0.8, 1.15) - rng.uniform(0, 0.5) * down).clip(0.6, 1)
    return _layers(edge(inside) * opacity, np.ones_like(y), sky, frame, shadow=0.45)


def cap(rng: np.random.Generator, grid: Grid) -> Floats:
    x, y, _, angle = grid
    peak = edge(1.05 - np.abs(angle), 0.2)
    bottom = -0.62 + peak * (0.14 + 0.16 * angle**2) + 0.25 * (np.abs(angle) - 1.1).clip(0)
    seams = line(np.sin(angle * 3), 0.03) * edge(-0.85 - y) + line(y + 0.82, 0.018)
    logo = edge(0.25 - np.hypot(x, y + 1.25)) * edge(noise(rng, len(y), 36, 50), 0.2) * (rng.random() < 0.7)
    layers = _layers(edge(bottom - y), (1 - 0.25 * seams) * _creases(rng, angle, 0.02), logo, np.zeros_like(y))
    layers[..., 3] = np.maximum(layers[..., 3], 0.55 * peak * edge(-0.33 - y, 0.13))  # the peak's shadow
    return layers
