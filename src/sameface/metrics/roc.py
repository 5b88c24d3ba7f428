"""Error rates at every threshold, and the operating points that both papers report."""

import bisect
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sameface.metrics.tally import Tally
from sameface.types import Floats

# Metric name -> its false-match rate.
FNMR_POINTS = {"zero_fmr": 0.0, "fmr1000": 1e-3, "fmr100": 1e-2, "fmr10": 1e-1}
GAR_POINTS = {f"gar@1e-{power}": 10.0**-power for power in range(5, 0, -1)}
# The rule of three: with fewer expected false matches, even seeing none would not confirm the rate.
MIN_FALSE_MATCHES = 3


@dataclass(frozen=True, slots=True)
class Roc:
    genuine: Tally
    impostor: Tally

    def __post_init__(self) -> None:
        if not (self.genuine.total > 0 and self.impostor.total > 0):
            raise ValueError("Error rates need at least one genuine and one impostor score.")

    @classmethod
    def of(cls, genuine: ArrayLike, impostor: ArrayLike) -> Self:
        return cls(Tally.of(genuine), Tally.of(impostor))

    def fmr(self, threshold: Any) -> Any:
        return (self.impostor.total - self.impostor.below(threshold)) / self.impostor.total

    def fnmr(self, threshold: Any) -> Any:
        return self.genuine.below(threshold) / self.genuine.total

    def threshold_at(self, fmr: float) -> float:
        return threshold_at(self.impostor, fmr)

    def fnmr_at(self, fmr: float) -> float:
        """The lowest FNMR whose FMR does not exceed `fmr`."""
        return float(self.fnmr(self.threshold_at(fmr)))

    def supports(self, fmr: float) -> bool:
        return bool(fmr == 0 or self.impostor.total * fmr >= MIN_FALSE_MATCHES - 1e-9)

    def eer(self) -> float:
        """pyeer's rule: of the two observed thresholds round the crossing, the one with the lower mean error."""
        before, after = [], [np.inf]
        for values in (self.genuine.values, self.impostor.values):
            finite = values[values.searchsorted(values.dtype.type(-np.inf), "right") :]
            crossing = bisect.bisect_left(finite, True, key=lambda at: self.fmr(at) <= self.fnmr(at))
            before += finite[max(crossing - 1, 0) : crossing].tolist()
            after += finite[crossing : crossing + 1].tolist()
        candidates = [min(after)]
        if before and self.fmr(min(after)) != self.fnmr(min(after)):
            candidates.append(max(before))
        return min(float(self.fmr(at) + self.fnmr(at)) / 2 for at in candidates)

    def auc(self) -> float:
        """The chance that a genuine pair outscores an impostor pair, with ties as a half."""
        scores = self.genuine.values
        beaten = (self.impostor.below(scores) + self.impostor.below(scores, or_equal=True)) / 2
        return float((beaten * np.diff(self.genuine.cumulative)).sum() / self.genuine.total / self.impostor.total)

    def separation(self) -> float:
        """d': the gap between the two means, in standard deviations. It moves even when no pair is wrong."""
        means, variances = [], []
        for tally in (self.genuine, self.impostor):
            weights = np.diff(tally.cumulative)
            means.append(np.average(tally.values, weights=weights))
            variances.append(np.average((tally.values - means[-1]) ** 2, weights=weights))
        return float((means[0] - means[1]) / np.sqrt(np.mean(variances) + 1e-12))

    def metrics(self) -> dict[str, float]:
        fnmr = {rate: self.fnmr_at(rate) for rate in {*FNMR_POINTS.values(), *GAR_POINTS.values()}}
        return {
            "eer": self.eer(),
            **{name: fnmr[rate] for name, rate in FNMR_POINTS.items()},
            **{name: 1 - fnmr[rate] for name, rate in GAR_POINTS.items()},
            "auc": self.auc(),
        }

    def curve(self, points: int = 200) -> tuple[Floats, Floats]:
        """FMR and FNMR, spaced for a logarithmic plot."""
        rates = np.geomspace(1 / self.impostor.total, 1, points)
        thresholds = np.array([self.threshold_at(rate) for rate in rates])
        return self.fmr(thresholds), self.fnmr(thresholds)


def threshold_at(impostor: Tally, fmr: float) -> float:
    """The lowest threshold whose false-match rate does not exceed `fmr`."""
    # The margin absorbs rounding, so that 0.001 of 3,000 pairs allows three.
    rejected = impostor.total - fmr * impostor.total * (1 + 1e-12)
    if impostor.cumulative.dtype.kind == "i":
        rejected = int(np.ceil(rejected))
    count = int(impostor.cumulative.searchsorted(rejected))
    highest_rejected = float(impostor.values[count - 1]) if count else float(np.finfo(impostor.values.dtype).min)
    lowest = float(np.finfo(impostor.values.dtype).min)
    return max(float(np.nextafter(highest_rejected, np.inf)), lowest)
