"""RetinaFace's targets and multi-task loss. Deng and Zafeiriou 2019, eq. 1."""

import numpy as np
from torch import Tensor
from torch.nn import functional

from sameface.geometry import overlap
from sameface.models.detectors import CENTRE_VARIANCE, SIZE_VARIANCE
from sameface.types import Floats

POSITIVE_OVERLAP, BEST_ANCHOR_OVERLAP = 0.35, 0.2


def encode_targets(anchors: Floats, boxes: Floats, landmarks: Floats) -> Floats:
    """Four box and ten landmark offsets for each anchor. NaN marks a negative anchor, or unknown landmarks."""
    targets = np.full((len(anchors), 14), np.nan, np.float32)
    if not len(boxes):
        return targets
    centre, size = anchors[:, :2], anchors[:, 2:]
    overlaps = overlap(boxes, np.hstack([centre - size / 2, centre + size / 2]))
    face, positive = overlaps.argmax(axis=0), overlaps.max(axis=0) >= POSITIVE_OVERLAP
    reachable = np.flatnonzero(overlaps.max(axis=1) >= BEST_ANCHOR_OVERLAP)
    best = overlaps.argmax(axis=1)[reachable]
    face[best], positive[best] = reachable, True
    box, points, centre, size = boxes[face[positive]], landmarks[face[positive]], centre[positive], size[positive]
    targets[positive, :2] = ((box[:, :2] + box[:, 2:]) / 2 - centre) / (CENTRE_VARIANCE * size)
    targets[positive, 2:4] = np.log((box[:, 2:] - box[:, :2]) / size) / SIZE_VARIANCE
    targets[positive, 4:] = (points - centre[:, None]).reshape(-1, 10) / (CENTRE_VARIANCE * size)
    return targets


def multibox_loss(
    boxes: Tensor, classes: Tensor, landmarks: Tensor, targets: Tensor, *, negatives_per_positive: int = 7
) -> dict[str, Tensor]:
    positive, marked = ~targets[..., 0].isnan(), ~targets[..., 4].isnan()
    errors = functional.cross_entropy(classes.transpose(1, 2), positive.long(), reduction="none")
    hardness_rank = errors.detach().masked_fill(positive, -1).argsort(1, descending=True).argsort(1)
    mined = positive | (hardness_rank < negatives_per_positive * positive.sum(1, keepdim=True))
    positives = positive.sum().clamp(min=1)
    box_error = functional.smooth_l1_loss(boxes[positive], targets[positive][:, :4], reduction="sum")
    landmark_error = functional.smooth_l1_loss(landmarks[marked], targets[marked][:, 4:], reduction="sum")
    return {
        "class": errors[mined].sum() / positives,
        "box": 0.25 * box_error / positives,
        "landmarks": 0.1 * landmark_error / marked.sum().clamp(min=1),
    }
