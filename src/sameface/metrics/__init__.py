"""Pure functions of scores. Higher means more alike, a score at the threshold matches, and a failure is -inf."""

from sameface.metrics.folds import fold_accuracy
from sameface.metrics.roc import Roc
from sameface.metrics.tally import Tally

__all__ = ["Roc", "Tally", "fold_accuracy"]
