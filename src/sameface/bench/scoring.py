"""Scoring a protocol's pairs under one model, a block at a time."""

import functools
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from sameface.datasets.protocol import Pairs, Protocol
from sameface.metrics.stream import ScoreStream
from sameface.observe import Observations
from sameface.types import Bools, Floats, Ints
from sameface.verifier import Verifier

DECIMALS = 6  # scores.csv holds exactly the scores that the metrics saw
_GATHERED = 2000


@dataclass
class Evidence:
    """What one condition's pairs showed. Counts are kept, and divided last."""

    genuine: ScoreStream = field(default_factory=lambda: ScoreStream(genuine=True))
    impostor: ScoreStream = field(default_factory=lambda: ScoreStream(genuine=False))
    counts: Counter[str] = field(default_factory=Counter)
    in_order: list[tuple[Floats, Bools]] = field(default_factory=list)  # of listed pairs, for ten-fold accuracy


class Scorer:
    def __init__(self, protocol: Protocol, observations: Observations, verifier: Verifier) -> None:
        embedder = verifier.embedder
        self.embeddings = embedder.normalise(observations.raw(embedder), observations.covering)
        self.embedded, self._usable = observations.embedded(embedder), observations.usable(embedder)
        self.thresholds, self.fmr, self.undecidable = verifier.rule()
        self._covering = observations.covering.astype(np.uint8)
        code = {label: number for number, label in enumerate(protocol.labels)}
        self._pooled = {name: [code[label] for label in labels] for name, labels in protocol.conditions.items()}
        self.evidence = {name: Evidence() for name in protocol.conditions}

    def add(self, pairs: Pairs, *, listed: bool) -> tuple[Floats, Bools]:
        """Record a list or grid, and return its scores (-inf for a failure) and matches."""
        scores = self._scores(pairs)
        failed = ~self.embedded[pairs.a] | ~self.embedded[pairs.b]
        np.copyto(scores, -np.inf, where=failed)
        decidable = self._usable[pairs.a] & self._usable[pairs.b]
        matches = np.zeros(scores.shape, bool)
        if self.thresholds is not None:
            near = np.flatnonzero(decidable & (scores >= np.float32(self.thresholds.min() - 1e-6)))
            first, second = (self._covering[photos] for photos in pairs.photos_at(near))
            matches.put(near, scores.take(near) >= self.thresholds[first, second])
        events = {
            "failed": failed,
            "no_decision": ~(decidable | failed),
            "false_matches": matches & ~pairs.same,
            "false_non_matches": ~matches & pairs.same,
        }
        for name, labels in self._pooled.items():
            inside = functools.reduce(np.logical_or, (pairs.label == label for label in labels))
            evidence = self.evidence[name]
            for stream, side in ((evidence.genuine, pairs.same), (evidence.impostor, ~pairs.same)):
                if len(positions := np.flatnonzero(inside & side)):
                    stream.add(scores.take(positions), functools.partial(_photos_of, pairs, positions))
            evidence.counts.update({event: int(np.count_nonzero(inside & where)) for event, where in events.items()})
            if listed:
                evidence.in_order.append((scores[inside], pairs.same[inside]))
        return scores, matches

    def _scores(self, pairs: Pairs) -> Floats:
        low, high = int(pairs.a.min()), int(pairs.a.max()) + 1
        if pairs.a.ndim == 2:
            scores = self.embeddings[low:high] @ self.embeddings[pairs.b[0] : pairs.b[-1] + 1].T
        elif (high - low) * len(self.embeddings) <= 30 * len(pairs.a):
            # A few photos against most others: one matrix product is far quicker than gathering rows.
            scores = (self.embeddings[low:high] @ self.embeddings.T)[pairs.a - low, pairs.b]
        else:
            parts = [slice(start, start + _GATHERED) for start in range(0, len(pairs.a), _GATHERED)]
            scores = np.concatenate(
                [np.vecdot(self.embeddings[pairs.a[p]], self.embeddings[pairs.b[p]]) for p in parts]
            )
        rounded: Floats = scores.round(DECIMALS, out=scores)
        return rounded


def _photos_of(pairs: Pairs, positions: Ints, chosen: Ints) -> tuple[Ints, Ints]:
    return pairs.photos_at(positions[chosen])
