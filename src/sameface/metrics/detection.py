"""Average precision of a detector."""

from collections.abc import Sequence

import numpy as np

from sameface.geometry import overlap
from sameface.types import Floats


def average_precision(truths: Sequence[Floats], boxes: Sequence[Floats], scores: Sequence[Floats]) -> float:
    """Area under the interpolated precision-recall curve at an overlap of 0.5, with one entry for each picture."""
    hits = []
    for truth, found, score in zip(truths, boxes, scores, strict=True):
        hit, overlaps = np.zeros(len(found), bool), overlap(found, truth)
        for index in np.argsort(-score, kind="stable"):
            if overlaps[index].max(initial=0) >= 0.5:
                hit[index] = True
                overlaps[:, overlaps[index].argmax()] = 0  # a face is found only once
        hits.append(hit)
    ranked = np.concatenate(hits)[np.argsort(-np.concatenate(scores), kind="stable")]
    precision = np.cumsum(ranked) / np.arange(1, len(ranked) + 1)
    return float(np.maximum.accumulate(precision[::-1])[::-1][ranked].sum() / max(sum(map(len, truths)), 1))
