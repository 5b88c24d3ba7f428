"""The statistics: means, whitening, and thresholds that hold for every population at once."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sameface.calibration import RATES, Calibration, Normaliser
from sameface.errors import DataError
from sameface.metrics.roc import MIN_FALSE_MATCHES, threshold_at
from sameface.metrics.tally import Tally
from sameface.types import COVERINGS, Bools, Covering, Floats, Ints

MIN_PEOPLE = 15
# A face that is wholly covered never gets a decision, so it needs no threshold of its own.
DECIDABLE = [covering.code for covering in COVERINGS if covering != Covering.BOTH]
COVERING_PAIRS = list(itertools.combinations_with_replacement(DECIDABLE, 2))
_FOLDS = 4
_STEPS = 2**17  # Scores are rounded up to this many to the unit, so that any number of pairs takes little memory.
# Cross-fitting shows the normaliser half of a population's people, which overstates a small population's rate.
_SMALL_POPULATION_SLACK = 1.25
_MAX_FACES = 6000  # of one population and covering; 18 million pairs
# Photos of the same two people repeat one comparison, so only this many count as evidence.
_PAIRS_PER_COUPLE = 10


class Faces(NamedTuple):
    raw: Floats
    covering: Ints
    person: Ints
    photo: Ints  # shared by a photo and its synthetically covered copies
    population: Ints

    def where(self, chosen: Bools | Ints) -> "Faces":
        return Faces._make(column[chosen] for column in self)


def fit_normaliser(faces: Faces, *, identity: bool = False) -> Normaliser:
    """Every population counts equally, however few its people."""
    width = faces.raw.shape[1]
    means = np.zeros((len(COVERINGS), width), np.float32)
    if identity:
        return Normaliser(means, np.eye(width, dtype=np.float32))
    weights = 1 / np.sqrt(np.bincount(faces.person)[faces.person])
    for population in np.unique(faces.population):
        inside = faces.population == population
        weights[inside] /= weights[inside].sum()
    for code in range(len(COVERINGS)):
        worn = faces.covering == code if (faces.covering == code).any() else faces.covering >= 0
        means[code] = np.average(faces.raw[worn], axis=0, weights=weights[worn])
    centred = faces.raw - means[faces.covering]
    variances, axes = np.linalg.eigh((centred.T * weights) @ centred)
    # Only the strong directions are damped: they carry what groups share. Boosting weak ones would boost noise.
    floor = max(1.25 * variances.mean(), variances[-min(len(np.unique(faces.person)) // 2, width)])
    whitening = (axes * np.sqrt(floor / np.maximum(variances, floor))) @ axes.T
    return Normaliser(means, whitening.astype(np.float32))


def fit_calibration(faces: Faces, *, identity: bool = False) -> Calibration:
    """With `identity`, the embeddings are left as they are and only thresholds are measured."""
    if (people := len(np.unique(faces.person))) < MIN_PEOPLE:
        raise DataError(
            f"The data is too small: {people} people are left to calibrate on, and {MIN_PEOPLE} are needed."
        )
    tallies: dict[tuple[int, int, int], Tally] = defaultdict(lambda: Tally.of(np.zeros(0, np.float32)))
    for key, scores in _cross_fitted(faces, identity):
        tallies[key] = tallies[key].extended(np.ceil(scores * _STEPS) / _STEPS)
    curves: dict[tuple[int, int], list[Floats]] = {pair: [] for pair in COVERING_PAIRS}
    largest = np.bincount(faces.population[np.unique(faces.person, return_index=True)[1]]).argmax()
    for (population, first, second), tally in tallies.items():
        pairs = evidence(faces.where(faces.population == population), first, second)
        rates = RATES[RATES * pairs >= MIN_FALSE_MATCHES] * (1 if population == largest else _SMALL_POPULATION_SLACK)
        curves[first, second].append(np.array([threshold_at(tally, rate) for rate in rates]))
    strictest = {pair: _strictest(found) for pair, found in curves.items()}
    supported = min(map(len, strictest.values()))
    if supported < 2:
        raise DataError("The data is too small: some pair of coverings has too few pairs of strangers. Add people.")
    thresholds = np.empty((supported, len(COVERINGS), len(COVERINGS)))
    thresholds[:] = np.max([curve[:supported] for curve in strictest.values()], axis=0)[:, None, None]
    for (first, second), curve in strictest.items():
        thresholds[:, first, second] = thresholds[:, second, first] = curve[:supported]
    return Calibration(fit_normaliser(faces, identity=identity), thresholds)


def evidence(faces: Faces, first: int, second: int) -> float:
    """How many impostor pairs these coverings have, without counting any two people too often."""
    counts = [
        np.bincount(faces.person[faces.covering == code], minlength=faces.person.max() + 1) for code in (first, second)
    ]
    (left, lefts), (right, rights) = (np.unique(count, return_counts=True) for count in counts)
    couples = lefts @ np.minimum(np.outer(left, right), _PAIRS_PER_COUPLE) @ rights
    with_self = np.minimum(counts[0] * counts[1], _PAIRS_PER_COUPLE).sum()
    return float(couples - with_self) / (2 if first == second else 1)


def covering_pairs(faces: Faces) -> Iterator[tuple[tuple[int, int, int], Faces, Faces, Bools]]:
    """For each population and pair of coverings: the two sides, and which of their pairs are distinct."""
    for population in np.unique(faces.population).tolist():
        for first, second in COVERING_PAIRS:
            a, b = (
                faces.where((faces.population == population) & (faces.covering == code)) for code in (first, second)
            )
            if len(a.raw) and len(b.raw):
                distinct = a.photo[:, None] < b.photo if first == second else a.photo[:, None] != b.photo
                yield (population, first, second), a, b, distinct


def capped(faces: Faces) -> Faces:
    group = faces.population * len(COVERINGS) + faces.covering
    rng = np.random.default_rng(0)
    kept = [rng.permutation(np.flatnonzero(group == value))[:_MAX_FACES] for value in np.unique(group)]
    return faces.where(np.sort(np.concatenate([group[:0], *kept])))


def _cross_fitted(faces: Faces, identity: bool) -> Iterator[tuple[tuple[int, int, int], Floats]]:
    """Every impostor pair once, under a normaliser that saw neither person: its own people look too distinct."""
    fold = np.unique(faces.person, return_inverse=True)[1] % _FOLDS
    for one, other in itertools.combinations(range(_FOLDS), 2):
        scored = (fold == one) | (fold == other)
        normaliser = fit_normaliser(faces.where(~scored), identity=identity)
        part = faces._replace(raw=normaliser(faces.raw, faces.covering)).where(scored)
        in_one = np.isin(np.arange(faces.person.max() + 1), faces.person[fold == one])
        # Pairs within a fold are scored in the round that joins it to the next fold.
        own = np.where(in_one, other == one + 1, (one, other) == (0, _FOLDS - 1))
        for key, a, b, distinct in covering_pairs(part):
            wanted = (in_one[a.person][:, None] != in_one[b.person]) | own[a.person][:, None]
            yield key, (a.raw @ b.raw.T)[distinct & wanted & (a.person[:, None] != b.person)]


def _strictest(curves: list[Floats]) -> Floats:
    """The highest threshold at each rate. Where a small population's data ends, it keeps its lead over the largest."""
    curves = [curve for curve in curves if len(curve)]
    if not curves:
        return np.zeros(0)
    longest = max(curves, key=len)
    extended = [np.append(curve, longest[len(curve) :] + curve[-1] - longest[len(curve) - 1]) for curve in curves]
    return np.max(extended, axis=0)  # type: ignore[no-any-return]
