"""Head pose from five landmarks.

Head space has its origin between the eyes and one eye distance as its unit: x to the right of the
picture, y down, z towards the camera.
"""

from typing import NamedTuple

import numpy as np

from sameface.geometry import as_complex, similarity
from sameface.types import Floats

HEAD_LANDMARKS = np.array([[-0.5, 0, 0], [0.5, 0, 0], [0, 0.58, 0.48], [-0.41, 1.13, 0.02], [0.41, 1.13, 0.02]])
# Five points barely tell a long nose from a bowed head, so pitch has to earn its keep.
_PITCH_PENALTY = 0.035


class Pose(NamedTuple):
    yaw: float  # radians; positive when the nose points right
    pitch: float  # positive when the head is bowed
    to_photo: Floats  # from the turned head's x and y to pixels


def project(points: Floats, yaw: float, pitch: float) -> Floats:
    x, y, z = points.T
    depth = z * np.cos(yaw) - x * np.sin(yaw)
    return np.stack([x * np.cos(yaw) + z * np.sin(yaw), y * np.cos(pitch) + depth * np.sin(pitch)], axis=-1)


_ANGLES = np.radians([(yaw, pitch) for yaw in range(-90, 91, 3) for pitch in range(-24, 25, 6)])
_VIEWS = as_complex(np.array([project(HEAD_LANDMARKS, *angles) for angles in _ANGLES]))
_CENTRES = _VIEWS.mean(axis=1)
_LENGTHS = np.linalg.norm(_VIEWS - _CENTRES[:, None], axis=1)
_DIRECTIONS = ((_VIEWS - _CENTRES[:, None]) / _LENGTHS[:, None]).conj()


def fit_pose(landmarks: Floats) -> Pose:
    """The view of the mean head that best explains the landmarks, up to a similarity."""
    points = as_complex(landmarks)
    centre = points.mean()
    agreement = (_DIRECTIONS * (points - centre)).sum(axis=1)
    explained = np.abs(agreement) ** 2 / max(np.vdot(points - centre, points - centre).real, 1e-9)
    best = int(np.argmax(explained - _PITCH_PENALTY * _ANGLES[:, 1] ** 2))
    factor = agreement[best] / _LENGTHS[best]
    return Pose(_ANGLES[best, 0], _ANGLES[best, 1], similarity(factor, centre - factor * _CENTRES[best]))
