"""A set of scores as sorted values with counts, which stays small however many pairs are added."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sameface.types import Floats, Ints


@dataclass(frozen=True, slots=True)
class Tally:
    values: Floats  # ascending
    cumulative: np.ndarray  # cumulative[i] is the weight of values[:i]

    @classmethod
    def of(cls, scores: ArrayLike) -> Self:
        array = np.ravel(scores)
        ordered = np.sort(array if array.dtype.kind == "f" else array.astype(float))
        if len(ordered) and np.isnan(ordered[-1]):
            raise ValueError("Scores must not be NaN. Give a failure the score -inf.")
        return cls(ordered, np.arange(len(ordered) + 1))

    @classmethod
    def weighted(cls, ascending: Floats, weights: np.ndarray) -> Self:
        return cls(ascending, np.concatenate([[0], np.cumsum(weights)]))

    @property
    def total(self) -> Any:
        return self.cumulative[-1]

    def below(self, threshold: Any, *, or_equal: bool = False) -> Any:
        """The weight of scores under each threshold."""
        exact, dtype = np.asarray(threshold), self.values.dtype
        if exact.dtype != dtype:
            # Searching with a wider type would copy every value, so step to the neighbour that counts the same.
            near = exact.astype(dtype)
            beside = np.nextafter(near, -np.inf if or_equal else np.inf)
            exact = np.where(near > exact if or_equal else near < exact, beside, near)
        return self.cumulative[self.values.searchsorted(exact, "right" if or_equal else "left")]

    def extended(self, scores: Floats) -> "Tally":
        """With these scores too, and equal values stored once."""
        ordered = np.sort(scores)
        starts = _run_starts(ordered)
        values = np.concatenate([self.values, ordered[starts]])
        weights = np.concatenate([np.diff(self.cumulative), np.diff(starts, append=len(ordered))])
        order = np.argsort(values, kind="stable")  # which merges the two sorted runs in one pass
        merged = Tally.weighted(values[order], weights[order])
        starts = _run_starts(merged.values)
        return Tally(merged.values[starts], np.append(merged.cumulative[starts], merged.total))


def _run_starts(ascending: Floats) -> Ints:
    return np.flatnonzero(np.append(True, ascending[1:] != ascending[:-1])[: len(ascending)])
