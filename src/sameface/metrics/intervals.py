"""Bootstrap intervals that resample people, because one person's pairs are not independent."""

import numpy as np

from sameface.metrics.roc import Roc
from sameface.metrics.stream import ScoreStream
from sameface.metrics.tally import Tally
from sameface.types import Floats, Ints

ROUNDS = 300


def resample(genuine: ScoreStream, impostor: ScoreStream, person: Ints) -> dict[str, Floats]:
    """Each metric in every round. The draws depend only on the people, so two models' rounds pair up.

    `person` gives the owner of each photo that the streams' pairs refer to. A round that loses
    every genuine or every impostor pair is NaN.
    """
    people, sides = int(person.max()) + 1, []
    for stream in (genuine, impostor):
        pairs, weights = stream.representatives()
        first, second = person[pairs["a"]], person[pairs["b"]]
        # A person's own pairs count once for each copy, so their partner is an extra person who is always drawn once.
        partner = np.where(first == second, people, second)
        sides.append((np.ascontiguousarray(pairs["score"]), weights, first.astype(np.intp), partner.astype(np.intp)))
    rng = np.random.default_rng(0)
    rounds: dict[str, Floats] = {}
    for number in range(ROUNDS):
        copies = np.append(np.bincount(rng.integers(people, size=people), minlength=people), 1.0)
        tallies = []
        for scores, weights, first, partner in sides:
            drawn = weights * copies[first] * copies[partner]
            present = np.flatnonzero(drawn > 0)
            tallies.append(Tally.weighted(scores[present], drawn[present]))
        if all(tally.total > 0 for tally in tallies):
            for name, value in Roc(*tallies).metrics().items():
                rounds.setdefault(name, np.full(ROUNDS, np.nan))[number] = value
    return rounds


def interval(rounds: Floats) -> tuple[float, float]:
    """The central 95%."""
    low, high = np.nanpercentile(rounds, [2.5, 97.5])
    return float(low), float(high)
