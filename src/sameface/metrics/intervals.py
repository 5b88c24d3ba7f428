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
    sides = []
    for stream in (genuine, impostor):
        pairs, weights = stream.representatives()
        first, second = person[pairs["a"]], person[pairs["b"]]
        sides.append((np.ascontiguousarray(pairs["score"]), weights, first, second, first == second))
    people = int(person.max()) + 1
    rng = np.random.default_rng(0)
    rounds: dict[str, Floats] = {}
    for number in range(ROUNDS):
        copies = np.bincount(rng.integers(people, size=people), minlength=people)
        tallies = []
        for scores, weights, first, second, alone in sides:
            drawn = weights * copies[first] * np.where(alone, 1, copies[second])
            present = np.flatnonzero(drawn)
            tallies.append(Tally.weighted(scores[present], drawn[present]))
        if all(tally.total > 0 for tally in tallies):
            for name, value in Roc(*tallies).metrics().items():
                rounds.setdefault(name, np.full(ROUNDS, np.nan))[number] = value
    return rounds


def interval(rounds: Floats) -> tuple[float, float]:
    """The central 95%."""
    low, high = np.nanpercentile(rounds, [2.5, 97.5])
    return float(low), float(high)
