"""Figures with their intervals, from a condition's evidence."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sameface.bench.scoring import Evidence
from sameface.metrics import Roc, fold_accuracy
from sameface.metrics.intervals import interval, resample
from sameface.metrics.roc import FNMR_POINTS, GAR_POINTS
from sameface.types import Floats, Ints


@dataclass
class Result:
    """One model on one condition. Rates are fractions."""

    model: str
    condition: str
    evidence: Evidence
    decides: bool  # whether the model has a threshold
    roc: Roc | None = None  # None when the condition lacks genuine or impostor pairs
    metrics: dict[str, float] = field(default_factory=dict)
    rounds: dict[str, Floats] = field(default_factory=dict)

    @classmethod
    def of(cls, model: str, condition: str, evidence: Evidence, person: Ints, *, decides: bool) -> "Result":
        if not (evidence.genuine.count and evidence.impostor.count):
            return cls(model, condition, evidence, decides)
        roc = Roc(evidence.genuine.tally(), evidence.impostor.tally())
        metrics = roc.metrics()
        if sum(len(scores) for scores, _ in evidence.in_order) >= 20:
            scores, same = (np.concatenate(column) for column in zip(*evidence.in_order, strict=True))
            metrics["accuracy"], metrics["accuracy_std"] = fold_accuracy(scores, same)
        return cls(
            model, condition, evidence, decides, roc, metrics, resample(evidence.genuine, evidence.impostor, person)
        )

    @property
    def intervals(self) -> dict[str, tuple[float, float]]:
        return {name: interval(rounds) for name, rounds in self.rounds.items()}

    @property
    def unsupported(self) -> list[str]:
        """Metrics at a false-match rate that there are too few impostor pairs to measure."""
        return [name for name, fmr in (FNMR_POINTS | GAR_POINTS).items() if self.roc and not self.roc.supports(fmr)]

    @property
    def decisions(self) -> dict[str, float | None]:
        """Error rates at the verifier's own thresholds, where a failure or refusal is a non-match."""
        counts, genuine, impostor = self.evidence.counts, self.evidence.genuine.count, self.evidence.impostor.count
        return {
            "fmr": counts["false_matches"] / impostor if self.decides and impostor else None,
            "fnmr": counts["false_non_matches"] / genuine if self.decides and genuine else None,
        }

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "condition": self.condition,
            "genuine_pairs": self.evidence.genuine.count,
            "impostor_pairs": self.evidence.impostor.count,
            "failed_pairs": self.evidence.counts["failed"],
            "no_decision_pairs": self.evidence.counts["no_decision"],
            "metrics": self.metrics,
            "intervals": self.intervals,
            "unsupported": self.unsupported,
            "at_threshold": self.decisions,
        }


def differences(results: list[Result]) -> list[dict[str, Any]]:
    """Each later model minus the first, on the same resampled people."""
    first: dict[str, Result] = {}
    return [
        {
            "model": result.model,
            "minus": base.model,
            "condition": result.condition,
            "metrics": {name: result.metrics[name] - base.metrics[name] for name in result.rounds},
            "intervals": {name: interval(rounds - base.rounds[name]) for name, rounds in result.rounds.items()},
        }
        for result in results
        if (base := first.setdefault(result.condition, result)) is not result and result.rounds
    ]
