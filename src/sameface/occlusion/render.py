"""Putting a covering on a face: pose, light, texture and blend."""

import functools
import hashlib
import math
from typing import NamedTuple, cast

import cv2
import numpy as np

from sameface.errors import SettingError
from sameface.geometry import compose, corners, invert, resize, resizing, scale_of, transform, window
from sameface.occlusion import textures
from sameface.occlusion.kinds import KINDS, MASKS
from sameface.occlusion.pose import Pose, fit_pose
from sameface.occlusion.surface import COLUMNS, FLAT_MASK, ROWS, View, view
from sameface.types import Floats, Pixels

_VARIANTS = 48  # cuts and prints of each kind; colours, fit and light vary without limit
_DRAWN_SIDE = 256
_FINEST_EYE_DISTANCE = 200  # pixels; textures hold no more detail, so a larger covering is drawn small and enlarged


class Placement(NamedTuple):
    """A view of a surface, resampled on the region of a photo that it may touch; coarsely, for a very large face."""

    region: tuple[slice, slice]
    column: Floats  # from 0 to COLUMNS - 1
    row: Floats
    shade: Floats
    coverage: Floats


def cover(
    pixels: Pixels, landmarks: Floats, kind: str, rng: np.random.Generator, picture: Pixels | None = None
) -> Pixels:
    """A copy of the photo in which the face wears `kind`, or a mask made from an RGBA `picture`.

    `kind` is a key of `KINDS`, "mask" for a random mask, or several joined by "+".
    """
    covered = pixels.copy()
    cover_in_place(covered, landmarks, kind, rng, picture)
    return covered


def cover_in_place(
    pixels: Pixels, landmarks: Floats, kind: str, rng: np.random.Generator, picture: Pixels | None = None
) -> None:
    pose = fit_pose(landmarks)
    light, tint = _lighting(pixels, pose, rng)
    for part in split_kinds(kind):
        name = MASKS[rng.integers(len(MASKS))] if part == "mask" else part
        side = _texture_side(scale_of(pose.to_photo))
        if picture is not None and part == "mask":
            surface, colours = FLAT_MASK, 255 * np.eye(3, dtype=np.float32)
            rgba = resize(picture, side, side).astype(np.float32) / 255
            texture = _to_bytes(textures.picture(rng, surface.grid(side, side), rgba))
        else:
            surface, colours = KINDS[name].surface, KINDS[name].colours(rng)
            texture = _texture(name, int(rng.integers(_VARIANTS)), side)
        stretch = rng.uniform(0.96, 1.05, 2)
        fit = np.array([[stretch[0], 0, 0], [0, stretch[1], rng.uniform(-0.04, 0.04)]])
        placement = place(view(surface, pose.yaw, pose.pitch, light), compose(pose.to_photo, fit), pixels)
        if placement is not None:
            _blend(pixels, placement, texture, colours * tint)


def seeded(seed: int, photo: bytes) -> np.random.Generator:
    """A photo gets the same covering wherever it lies and whatever it is listed with."""
    return np.random.default_rng([seed, int.from_bytes(hashlib.sha256(photo).digest()[:8])])


def split_kinds(kind: str) -> list[str]:
    parts = kind.lower().split("+")
    if unknown := set(parts) - {"mask", *KINDS}:
        raise SettingError(f"Unknown covering {unknown.pop()!r}. Choose from mask, {', '.join(KINDS)}; join with +.")
    return parts


def place(seen: View, to_photo: Floats, pixels: Pixels) -> Placement | None:
    matrix = compose(to_photo, seen.to_head)
    left, top, right, bottom = window(transform(corners(COLUMNS - 1, ROWS - 1), matrix), pixels)
    if right <= left or bottom <= top:
        return None
    matrix[:, 2] -= (left, top)
    detail = _FINEST_EYE_DISTANCE / max(scale_of(to_photo), _FINEST_EYE_DISTANCE)
    width, height = math.ceil((right - left) * detail), math.ceil((bottom - top) * detail)
    matrix = compose(resizing(width / (right - left), height / (bottom - top)), matrix)
    maps = cv2.warpAffine(seen.maps, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
    column, row, shade, inside = cast(list[Floats], cv2.split(maps))
    coverage = (inside * min(scale_of(to_photo) * 0.7, 60) + 0.5).clip(0, 1)
    return Placement((slice(top, bottom), slice(left, right)), column, row, shade, coverage)


def _blend(pixels: Pixels, placement: Placement, texture: Pixels, colours: Floats) -> None:
    last = len(texture) - 1
    columns, rows = placement.column * (last / (COLUMNS - 1)), placement.row * (last / (ROWS - 1))
    seen = cv2.remap(texture, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE).astype(np.float32)
    paint = cv2.transform(seen, np.vstack([colours, np.zeros(3)]).T / 255)
    lit = cv2.cvtColor(placement.shade * placement.coverage, cv2.COLOR_GRAY2RGB)
    region = pixels[placement.region]
    added, clear = (
        cv2.resize(cv2.convertScaleAbs(layer), region.shape[1::-1])
        for layer in (paint * lit, 255 - seen[..., 3] * placement.coverage)
    )
    region[...] = cv2.add(cv2.multiply(region, cv2.cvtColor(clear, cv2.COLOR_GRAY2RGB), scale=1 / 255), added)


def _lighting(pixels: Pixels, pose: Pose, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The light's direction, and the colour that white takes, judged from the face itself."""
    to_patch = compose(np.array([[8.0, 0, 7.5], [0, 8, 6]]), invert(pose.to_photo))
    patch = cv2.warpAffine(pixels, to_patch, (16, 16), borderMode=cv2.BORDER_REPLICATE)
    left, right = (np.array(cv2.mean(half)[:3]) + 1 for half in (patch[:, :8], patch[:, 8:]))
    sideways = float((right - left).sum() / (right + left).sum()) * np.cos(pose.yaw)
    light = np.array([2.5 * sideways + rng.normal(0, 0.12), rng.uniform(-0.65, -0.25), 0.8])
    # The brightest spot tracks exposure better than the mean, which is mostly skin tone.
    exposure = min(0.25 + float(patch.max()) / 280, 1.05)
    colour_cast = ((left + right) / (left + right).mean() / [1.15, 0.97, 0.88]) ** 0.3
    return light / np.linalg.norm(light), (exposure * colour_cast).astype(np.float32)


def _texture_side(eye_distance: float) -> int:
    """About one texel to a pixel, so that the covering is no sharper than the photo."""
    return int(np.clip(2 ** round(np.log2(max(eye_distance, 1) * 3.2)), 32, 512))


@functools.lru_cache(maxsize=1024)
def _texture(name: str, variant: int, side: int) -> Pixels:
    if side < _DRAWN_SIDE:
        larger = _texture(name, variant, side * 2)
        return cast(Pixels, cv2.resize(larger, (side, side), interpolation=cv2.INTER_AREA))
    kind = KINDS[name]
    return _to_bytes(kind.painter(np.random.default_rng(variant), kind.surface.grid(side, side)))


def _to_bytes(texture: Floats) -> Pixels:
    return (texture * 255).clip(0, 255).astype(np.uint8)
