"""A benchmark as data: photos, which pairs to compare, and which pairs are reported together."""

import dataclasses
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sameface.datasets.people import Sample
from sameface.errors import DataError, SettingError
from sameface.types import COVERINGS, Bools, Covering, Ints

BLOCK = 500_000
UNUSED = -1
_GRID_ROWS = 48  # With fewer, a matrix product mostly waits for memory.
_LETTERS = dict(zip(COVERINGS, "UMSB", strict=True))


class Pairs(NamedTuple):
    """A list; or a grid, where `a` is a column, `b` is a row, and cells labelled UNUSED are not pairs."""

    a: Ints
    b: Ints
    same: Bools
    label: Ints  # index into the protocol's labels

    def total(self) -> int:
        return int(np.count_nonzero(self.label != UNUSED))

    def arrays(self) -> tuple[np.ndarray, ...]:
        return self

    def used(self) -> Ints:
        return np.flatnonzero(self.label != UNUSED)

    def photos_at(self, positions: Ints) -> tuple[Ints, Ints]:
        """The two photos of the pairs at these positions, counted row by row."""
        rows, columns = np.divmod(positions, len(self.b)) if self.a.ndim == 2 else (positions, positions)
        return self.a.ravel()[rows], self.b[columns]

    def at(self, positions: Ints) -> "Pairs":
        return Pairs(*self.photos_at(positions), self.same.take(positions), self.label.take(positions))

    def blocks(self) -> Iterator["Pairs"]:
        """Of a list. A grid is already one block."""
        for start in range(0, len(self.a), BLOCK):
            yield Pairs._make(column[start : start + BLOCK] for column in self)


@dataclass(frozen=True)
class AllPairs:
    """Every pair of photos, made a grid at a time so that memory does not grow with their square."""

    person: Ints
    subject: Ints  # the person, or for an impersonator the person imitated
    group: Ints
    labels: Ints  # [same subject, group of a, group of b] -> label, or UNUSED

    def total(self) -> int:
        by_subject = np.zeros((self.subject.max() + 1, self.labels.shape[1]), int)
        np.add.at(by_subject, (self.subject, self.group), 1)
        sizes, within = by_subject.sum(axis=0), by_subject.T @ by_subject
        ordered = np.stack([np.outer(sizes, sizes) - within, within - np.diag(sizes)])
        return int(ordered[self.labels != UNUSED].sum()) // 2

    def arrays(self) -> tuple[np.ndarray, ...]:
        return self.person, self.subject, self.group, self.labels

    def blocks(self) -> Iterator[Pairs]:
        count = len(self.person)
        step = min(max(BLOCK // count, _GRID_ROWS), count)
        for start in range(0, count - 1, step):
            rows, columns = np.arange(start, min(start + step, count))[:, None], np.arange(start, count)
            by_column = self.labels[:, :, self.group[start:]]
            label = by_column[0, self.group[rows[:, 0]]]
            row, column = np.divmod(np.flatnonzero(self.subject[rows] == self.subject[start:]), len(columns))
            label[row, column] = by_column[1, self.group[start + row], column]
            label[:, : len(rows)][np.tri(len(rows), dtype=bool)] = UNUSED
            yield Pairs(rows, columns, self.person[rows] == self.person[start:], label)


@dataclass(frozen=True)
class Protocol:
    name: str
    samples: Sequence[Sample]
    pair_sets: Sequence[Pairs | AllPairs]
    labels: Sequence[str]  # each pair has one, which scores.csv shows
    conditions: dict[str, tuple[str, ...]]  # a row of the results -> the labels that it pools
    first_masked: int | None = None  # samples from here on get a synthetic mask

    @property
    def person(self) -> Ints:
        return codes(sample.person for sample in self.samples)

    def is_masked(self, index: int) -> bool:
        return self.first_masked is not None and index >= self.first_masked


class Row(NamedTuple):
    """One listed pair, as a reader found it."""

    a: Sample
    b: Sample
    same: bool
    label: str = ""
    line: int = 0


def codes(names: Iterable[object]) -> Ints:
    """A number for each distinct name, in order of first appearance."""
    seen: dict[object, int] = {}
    return np.array([seen.setdefault(name, len(seen)) for name in names], np.int32)


def pair_label(first: Covering, second: Covering) -> str:
    """U is uncovered, M a mask, S sunglasses and B both."""
    return "-".join(_LETTERS[covering] for covering in sorted((first, second), key=COVERINGS.index))


def listed(name: str, rows: Iterable[Row], origin: object) -> Protocol:
    """Rows are taken as they come, so that a pair costs a few bytes however long the list."""
    numbers: dict[Sample, int] = {}
    label_numbers: dict[str, int] = {}
    columns = array("i")
    for a, b, same, label, _ in rows:
        first, second = numbers.setdefault(a, len(numbers)), numbers.setdefault(b, len(numbers))
        columns.extend((first, second, same, label_numbers.setdefault(label, len(label_numbers))))
    if not columns:
        raise DataError(f"{origin} lists no pairs.")
    samples, labels, table = list(numbers), list(label_numbers), np.frombuffer(columns, np.intc).reshape(-1, 4).T
    pairs = Pairs(table[0], table[1], table[2].astype(bool), table[3])
    if not all(sample.person for sample in samples):
        samples = _with_people(samples, pairs)
    conditions: dict[str, tuple[str, ...]] = {label: (label,) for label in labels if label}
    if len(labels) > 1 or not conditions:
        conditions = {"overall" if "all" in conditions else "all": tuple(labels), **conditions}
    return Protocol(name, samples, [pairs], labels, conditions)


def all_pairs(name: str, samples: Sequence[Sample]) -> Protocol:
    """Every pair, split by covering where the data set labels it."""
    person = codes(sample.person for sample in samples)
    worn = [covering for covering in COVERINGS if any(sample.covering == covering for sample in samples)]
    names = [pair_label(first, second) for first in worn for second in worn] or ["all"]
    group = np.array([worn.index(sample.covering) if sample.covering else 0 for sample in samples])
    table = codes(names).astype(np.int8).reshape(max(len(worn), 1), -1)
    labels = list(dict.fromkeys(names))
    pairs = AllPairs(person, person, group, np.stack([table, table]))
    return Protocol(name, samples, [pairs], labels, {label: (label,) for label in labels})


def with_masks(protocol: Protocol) -> Protocol:
    """The same pairs three times: as they are, with the second face masked, and with both masked."""
    pairs, count = protocol.pair_sets[0], len(protocol.samples)
    if len(protocol.pair_sets) > 1 or not isinstance(pairs, Pairs):
        raise SettingError(f"--masked needs a list of pairs, but {protocol.name} scores all pairs.")
    shifts = {"U-U": (0, 0), "U-M": (0, count), "M-M": (count, count)}
    parts = [
        Pairs(pairs.a + first, pairs.b + second, pairs.same, pairs.label + position * len(protocol.labels))
        for position, (first, second) in enumerate(shifts.values())
    ]
    conditions = {
        state if name in ("all", "overall") and pooled != (name,) else f"{name} {state}": tuple(
            f"{label} {state}".strip() for label in pooled
        )
        for name, pooled in protocol.conditions.items()
        for state in shifts
    }
    labels = [f"{label} {state}".strip() for state in shifts for label in protocol.labels]
    joined = Pairs(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))
    return Protocol(protocol.name, [*protocol.samples] * 2, [joined], labels, conditions, first_masked=count)


def _with_people(samples: list[Sample], pairs: Pairs) -> list[Sample]:
    """A list that names nobody still says who is who: genuine pairs link one person's photos."""
    from scipy.sparse import coo_array, csgraph

    links = coo_array((pairs.same[pairs.same], (pairs.a[pairs.same], pairs.b[pairs.same])), (len(samples),) * 2)
    _, group = csgraph.connected_components(links, directed=False)
    first: dict[int, str] = {}
    return [
        dataclasses.replace(sample, person=first.setdefault(number, sample.name))
        for sample, number in zip(samples, group.tolist(), strict=True)
    ]
