"""Collecting any number of scored pairs in bounded memory."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from sameface.metrics.tally import Tally
from sameface.types import Floats, Ints

PAIR = np.dtype([("score", np.float64), ("a", np.int32), ("b", np.int32)])
# The two photos behind the scores at some positions. Few are ever asked for.
Photos: TypeAlias = Callable[[Ints], tuple[Ints, Ints]]
_KEPT = 30_000
_PENDING = 8_000_000


class ScoreStream:
    """One side of a comparison, genuine or impostor.

    Every score is counted. Intervals and pictures also need to know whose scores they were, so the
    hardest pairs are kept whole, with a uniform sample of the rest.
    """

    def __init__(self, *, genuine: bool) -> None:
        self._sign = -1.0 if genuine else 1.0
        self._tally = Tally.of(np.zeros(0, np.float32))
        self._pending: list[Floats] = []
        self._hardest = self._sample = np.zeros(0, PAIR)
        self._floor, self._rate = -np.inf, 1.0
        self._rng = np.random.default_rng(0)
        self.count = 0

    def add(self, scores: Floats, photos: Photos) -> None:
        self.count += len(scores)
        self._pending.append(scores)
        if sum(map(len, self._pending)) > _PENDING:
            self.tally()

        hard = np.flatnonzero(scores >= self._floor if self._sign > 0 else scores <= -self._floor)
        if len(hard) > _KEPT:
            hard = hard[np.argpartition(self._sign * scores[hard], -_KEPT)[-_KEPT:]]
        self._hardest = np.concatenate([self._hardest, _pairs(scores, photos, hard)])
        if len(self._hardest) > _KEPT:
            self._hardest = self.hardest(_KEPT)
            self._floor = self._sign * float(self._hardest["score"][-1])

        if self.count * self._rate > 2 * _KEPT:
            rate = _KEPT / self.count
            self._sample = self._sample[self._rng.random(len(self._sample)) < rate / self._rate]
            self._rate = rate
        drawn = self._rng.choice(len(scores), self._rng.binomial(len(scores), self._rate), replace=False)
        self._sample = np.concatenate([self._sample, _pairs(scores, photos, drawn)])

    def tally(self) -> Tally:
        if self._pending:
            self._tally, self._pending = self._tally.extended(np.concatenate(self._pending)), []
        return self._tally

    def hardest(self, count: int) -> np.ndarray:
        return self._hardest[np.argsort(-self._sign * self._hardest["score"], kind="stable")[:count]]

    def representatives(self) -> tuple[np.ndarray, Floats]:
        """Pairs in ascending order of score, and how many pairs each stands for."""
        if self._rate == 1:
            pairs, weights = self._sample, np.ones(len(self._sample))
        else:
            hard = self._hardest[self._sign * self._hardest["score"] > self._floor]
            rest = self._sample[self._sign * self._sample["score"] <= self._floor]
            pairs = np.concatenate([hard, rest])
            weights = np.repeat([1, (self.count - len(hard)) / max(len(rest), 1)], [len(hard), len(rest)])
        order = np.argsort(pairs["score"], kind="stable")
        return pairs[order], weights[order]


def _pairs(scores: Floats, photos: Photos, chosen: Ints) -> np.ndarray:
    pairs = np.empty(len(chosen), PAIR)
    pairs["score"], (pairs["a"], pairs["b"]) = scores[chosen], photos(chosen)
    return pairs
