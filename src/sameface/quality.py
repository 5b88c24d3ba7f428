"""Which faces cannot carry a safe decision.

Poor photos look alike to a recogniser, so past these limits strangers match more often than the
threshold promises. benchmarks/limits.py measures the error rates that set them.
"""

import cv2
import numpy as np

from sameface.geometry import CROP_SIDE, fit_similarity, scale_of
from sameface.types import Covering, Face, Pixels

MIN_CONFIDENCE = 0.5
MIN_SIDE = 32  # photo pixels across the aligned crop
MAX_BLUR = 2.2
MIN_BRIGHTNESS = 36
MIN_CONTRAST = 20
_EYES, _MOUTH = np.s_[38:64, 30:82], np.s_[68:100, 34:78]


def find_flaw(face: Face, crop: Pixels) -> str | None:
    """What is wrong and what to do about it, or None for a usable face."""
    darkest, brightest = exposure(face, crop)
    if face.confidence < MIN_CONFIDENCE:
        return "No face is clearly visible. Face the camera, in good light."
    if face.covering == Covering.BOTH:
        return "The eyes and the mouth are both covered. Take off the sunglasses or the mask."
    if (side := crop_side(face)) < MIN_SIDE:
        return f"The face is too small: {side:.0f} px across, where {MIN_SIDE} are needed. Move closer."
    if brightest < MIN_BRIGHTNESS:
        return "The face is too dark. Add light."
    if face.blur > MAX_BLUR:
        return "The face is too blurred. Hold still, refocus or move closer."
    if brightest - darkest < MIN_CONTRAST:
        return "The face is washed out. Avoid glare and light from behind."
    return None


def crop_side(face: Face) -> float:
    return CROP_SIDE / max(scale_of(fit_similarity(face.landmarks)), 1e-6)


def exposure(face: Face, crop: Pixels) -> tuple[int, int]:
    """The 2nd and 98th percentile of brightness in the part of the face that shows."""
    visible = crop[_MOUTH if face.covering == Covering.SUNGLASSES else _EYES]
    levels = np.sort(cv2.cvtColor(visible, cv2.COLOR_RGB2GRAY), axis=None, kind="stable")
    return int(levels[len(levels) // 50]), int(levels[-len(levels) // 50])
