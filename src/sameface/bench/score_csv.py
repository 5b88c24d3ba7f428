"""`scores.csv`: every pair in the order of the input."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from sameface.bench.scoring import DECIMALS
from sameface.datasets.protocol import Pairs, Protocol
from sameface.files import replacing
from sameface.types import Bools, Floats


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


class ScoreWriter:
    def __init__(self, writer: Any, protocol: Protocol) -> None:
        self._writer = writer
        self._names = np.array([as_text(sample.name) for sample in protocol.samples], object)
        self._labels = np.array([as_text(label) for label in protocol.labels], object)
        writer.writerow(["a", "b", "same", "condition", "score", "match"])

    def write(self, pairs: Pairs, scores: Floats, matches: Bools) -> None:
        shown = ["" if score == -np.inf else f"{score:.{DECIMALS}f}" for score in scores.tolist()]
        same, matched = pairs.same.astype(int).tolist(), matches.astype(int).tolist()
        columns = self._names[pairs.a], self._names[pairs.b], same, self._labels[pairs.label], shown, matched
        self._writer.writerows(zip(*columns, strict=True))


@contextmanager
def score_file(path: Path, protocol: Protocol) -> Iterator[ScoreWriter]:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", errors="replace", newline="") as file:
        yield ScoreWriter(csv.writer(file), protocol)
