"""LFW's ten-fold accuracy."""

import numpy as np

from sameface.metrics.tally import Tally
from sameface.types import Bools, Floats


def fold_accuracy(scores: Floats, same: Bools, folds: int = 10) -> tuple[float, float]:
    """Mean and standard deviation over consecutive folds, each judged at the best threshold of the others."""
    accuracies = []
    for fold in np.array_split(np.arange(len(scores)), folds):
        threshold = _best_threshold(np.delete(scores, fold), np.delete(same, fold))
        accuracies.append(((scores[fold] >= threshold) == same[fold]).mean())
    return float(np.mean(accuracies)), float(np.std(accuracies))


def _best_threshold(scores: Floats, same: Bools) -> float:
    seen = np.unique(scores[np.isfinite(scores)]).astype(float)
    candidates = np.concatenate([seen[:1], (seen[1:] + seen[:-1]) / 2, [np.inf]])
    gain = Tally.of(scores[~same]).below(candidates) - Tally.of(scores[same]).below(candidates)
    return float(candidates[gain.argmax()])
