"""The ways real photos go wrong, for training the aligner and the detector."""

from typing import cast

import cv2
import numpy as np

from sameface.geometry import TEMPLATE, fit_similarity, invert, transform
from sameface.types import Floats, Pixels


def soften(pixels: Pixels, rng: np.random.Generator, most: float = 4.5) -> tuple[Pixels, float]:
    """Defocus, shake or low resolution, and the Gaussian sigma that it amounts to."""
    side, sigma = len(pixels), float(np.exp(rng.uniform(np.log(0.4), np.log(most))))
    match rng.integers(5):
        case 0 | 1:
            return cast(Pixels, cv2.GaussianBlur(pixels, (0, 0), sigma)), sigma
        case 2:
            length = max(round(sigma * 4), 2) | 1
            return cast(Pixels, cv2.blur(pixels, (length, 1) if rng.random() < 0.6 else (1, length))), sigma * 0.8
    small = max(round(side / max(sigma * 2, 1.2)), 8)
    shrunk = cv2.resize(pixels, (small, small), interpolation=cv2.INTER_AREA)
    if rng.random() < 0.5:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 95))]
        shrunk = cast(Pixels, cv2.imdecode(cv2.imencode(".jpg", shrunk, quality)[1], cv2.IMREAD_COLOR))
    enlarge = int(rng.choice([cv2.INTER_LINEAR, cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_NEAREST_EXACT]))
    return cast(Pixels, cv2.resize(shrunk, (side, side), interpolation=enlarge)), side / small / 2


def relight(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """Another camera: saturation, white balance, exposure, haze and sensor noise."""
    saturation = 0 if rng.random() < 0.08 else rng.uniform(0.6, 1.3)
    mix = saturation * np.eye(3) + (1 - saturation) / 3
    gain = np.exp(rng.normal(0, 0.06, 3)) if saturation else np.ones(3)
    gain *= rng.uniform(0.7, 1.25) if rng.random() < 0.92 else rng.uniform(0.15, 0.7)
    haze = rng.uniform(0, 0.35) * (rng.random() < 0.25)
    lit = cv2.transform(pixels, np.column_stack([mix * gain[:, None] * (1 - haze), np.full(3, 220 * haze)]))
    lit = cv2.LUT(lit, (255 * np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.25))).astype(np.uint8))
    if rng.random() < 0.25:
        grain = rng.standard_normal((*pixels.shape[:2], 1), np.float32) * np.float32(rng.uniform(1, 8))
        lit = cv2.convertScaleAbs(lit + grain)
    return cast(Pixels, lit)


def roughen(crop: Pixels, rng: np.random.Generator) -> Pixels:
    """An aligned crop from a worse photo that still deserves a decision: softer, relit, perhaps cut close."""
    side = len(crop)
    frame = np.asarray(crop.any(axis=2), np.uint8)
    if rng.random() < 0.3:
        frame *= tight_frame(TEMPLATE, side, rng)
    if rng.random() < 0.5:
        crop = soften(crop, rng, 2.0)[0]
    return cast(Pixels, cv2.copyTo(relight(crop, rng), frame))


def patch_lower_face(pixels: Pixels, landmarks: Floats, fill: Pixels, rng: np.random.Generator) -> Pixels:
    """A flat mask-like patch of `fill`, so that the network does not learn one renderer's look."""
    top, side, chin = rng.uniform(54, 70), rng.uniform(34, 48), rng.uniform(112, 128)
    cheek = top + rng.uniform(0, 12)
    half = [(10, top + 2), (side, cheek), (side - 3, 95), (side * 0.55, chin - 6)]
    outline = [(56, top), *((56 + x, y) for x, y in half), (56, chin), *((56 - x, y) for x, y in reversed(half))]
    points = transform(np.array(outline) + rng.normal(0, 1.5, (10, 2)), invert(fit_similarity(landmarks, TEMPLATE)))
    inside = np.zeros(pixels.shape[:2], np.uint8)
    cv2.fillPoly(inside, [(points * 16).astype(np.int32)], (255,), cv2.LINE_AA, 4)
    weight = inside.astype(np.float32) / 255
    return cast(Pixels, cv2.blendLinear(fill, pixels, weight, 1 - weight))


def tight_frame(landmarks: Floats, side: int, rng: np.random.Generator) -> Pixels:
    """Non-zero inside a photo that was cropped close to the face."""
    low, high = landmarks.min(axis=0), landmarks.max(axis=0)
    height = high[1] - low[1]
    left, top = low - height * rng.uniform((0.2, 0.35), (0.85, 1.1))
    right, bottom = high + height * rng.uniform((0.2, 0.3), (0.85, 0.9))
    frame = np.zeros((side, side), np.uint8)
    rectangle = ((left + right) / 2, (top + bottom) / 2), (right - left, bottom - top), rng.normal(0, 7)
    cv2.fillConvexPoly(frame, cv2.boxPoints(rectangle).astype(np.int32), (1,))
    return frame
