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

_HEADER = "a,b,same,condition,score,match"
_ROWS_AT_ONCE = 50_000


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def score_files_of_a_run(out: Path) -> list[Path]:
    """Those in `out` that a benchmark wrote, as against a user's file of the same name."""

    def is_ours(path: Path) -> bool:
        with path.open("rb") as file:
            return file.readline(100).rstrip() == _HEADER.encode()

    return list(filter(is_ours, [*out.glob("scores.csv"), *out.glob("scores-model-[0-9]*.csv")]))


class ScoreWriter:
    def __init__(self, writer: Any, protocol: Protocol) -> None:
        self._writer = writer
        self._names = np.array([as_text(sample.name) for sample in protocol.samples], object)
        self._labels = np.array([as_text(label) for label in protocol.labels], object)
        writer.writerow(_HEADER.split(","))

    def write(self, block: Pairs, scores: Floats, matches: Bools) -> None:
        used = block.used()
        for positions in np.array_split(used, len(used) // _ROWS_AT_ONCE + 1):
            a, b, same, label = block.at(positions)
            shown = ["" if score == -np.inf else f"{score:.{DECIMALS}f}" for score in scores.take(positions).tolist()]
            same, matched = (flags.astype(int).tolist() for flags in (same, matches.take(positions)))
            columns = self._names[a], self._names[b], same, self._labels[label], shown, matched
            self._writer.writerows(zip(*columns, strict=True))


@contextmanager
def score_file(path: Path, protocol: Protocol) -> Iterator[ScoreWriter]:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", errors="replace", newline="") as file:
        yield ScoreWriter(csv.writer(file), protocol)
