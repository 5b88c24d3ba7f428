"""Turning a face towards profile by wrapping its photo round the mean head."""

import cv2
import numpy as np

from sameface.geometry import compose, invert, transform
from sameface.occlusion.pose import HEAD_LANDMARKS, fit_pose, project
from sameface.occlusion.render import place
from sameface.occlusion.surface import BARE_HEAD, view
from sameface.types import Floats, Pixels


def turn_head(pixels: Pixels, landmarks: Floats, yaw: float, background: Pixels) -> tuple[Pixels, Floats]:
    """The head at `yaw` radians, further in the way that it already faces, and its landmarks there."""
    pose = fit_pose(landmarks)
    yaw = float(np.copysign(yaw, pose.yaw))
    # The cheek that a turn reveals is drawn from the face's edge and what lies beyond it.
    x, y, z, angle = BARE_HEAD.grid()
    spread = np.sign(x) * np.maximum(np.abs(angle) - 1.1, 0) * 0.45
    points = project(np.dstack([x, y, z]).reshape(-1, 3), pose.yaw, pose.pitch)
    points[:, 0] += spread.ravel()
    source = transform(points, pose.to_photo).reshape(*x.shape, 2).astype(np.float32)
    to_photo = compose(pose.to_photo, np.array([[1, 0, -0.2 * np.sin(yaw)], [0, 1.0, 0]]))
    placement = place(view(BARE_HEAD, yaw, pose.pitch, np.array([0, 0, 1.0])), to_photo, pixels)
    turned = background.copy()
    if placement is not None:
        where = cv2.remap(source, placement.column, placement.row, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        head = cv2.remap(pixels, where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        coverage = placement.coverage[..., None]
        turned[placement.region] = head * coverage + turned[placement.region] * (1 - coverage)
    own = transform(landmarks, invert(pose.to_photo)) - project(HEAD_LANDMARKS, pose.yaw, pose.pitch)
    moved = project(HEAD_LANDMARKS, yaw, pose.pitch) + own * (np.cos(yaw), 1)
    return turned, transform(moved, to_photo)
