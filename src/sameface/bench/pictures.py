"""The parts of a report that show people: the hardest pairs, and who looks like whom."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sameface.bench.results import Result
from sameface.bench.scoring import Scorer
from sameface.datasets.protocol import Protocol
from sameface.errors import PhotoError
from sameface.images import data_url, encode_jpeg
from sameface.observe import Observer, Shot
from sameface.types import Floats

_SHOWN_PAIRS, _SHOWN_PEOPLE, _SHOWN_CONDITIONS = 5, 40, 8


class HardPair(NamedTuple):
    score: float
    names: tuple[str, ...]
    images: tuple[str | None, ...]  # data URLs


class HardPairs(NamedTuple):
    condition: str
    genuine: list[HardPair]
    impostor: list[HardPair]


class PersonMatrix(NamedTuple):
    names: list[str]
    scores: Floats


class Pictures(NamedTuple):
    hardest: list[HardPairs]
    matrix: PersonMatrix | None


def hardest_pairs(
    results: Sequence[Result], protocol: Protocol, shots: Sequence[Shot], observer: Observer | None
) -> list[HardPairs]:
    """With no observer, names and scores only."""

    def image(index: int) -> str | None:
        try:
            return data_url(encode_jpeg(observer.crop(shots[index])[1], 85), "image/jpeg") if observer else None
        except PhotoError:
            return None

    def shown(pairs: np.ndarray) -> list[HardPair]:
        # One bad photo would otherwise fill the whole row.
        picked: list[HardPair] = []
        used: set[int] = set()
        for score, a, b in pairs[np.isfinite(pairs["score"])].tolist():
            if len(picked) < _SHOWN_PAIRS and not used & {a, b}:
                picked.append(
                    HardPair(score, (protocol.samples[a].name, protocol.samples[b].name), (image(a), image(b)))
                )
                used |= {a, b}
        return picked

    return [
        HardPairs(
            result.condition,
            shown(result.evidence.genuine.hardest(5000)),
            shown(result.evidence.impostor.hardest(5000)),
        )
        for result in results[:_SHOWN_CONDITIONS]
    ]


def person_matrix(protocol: Protocol, scorer: Scorer) -> PersonMatrix | None:
    """Mean scores between the people with the most photos. The diagonal leaves out a photo's score with itself."""
    originals = np.flatnonzero(scorer.embedded[: protocol.first_masked])
    person = protocol.person[originals]
    counts = np.bincount(person, minlength=1)
    people = [p for p in np.argsort(-counts, kind="stable")[:_SHOWN_PEOPLE] if counts[p] > 1]
    if len(people) < 2:
        return None
    people.sort()
    sums = np.array([scorer.embeddings[originals[person == p]].sum(axis=0) for p in people])
    own = np.diag(counts[people])
    names = [protocol.samples[originals[person == p][0]].person for p in people]
    return PersonMatrix(names, (sums @ sums.T - own) / (np.outer(counts[people], counts[people]) - own))
