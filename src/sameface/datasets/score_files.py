"""Scores from another system: a table with a `score` column, or one a line in the last field, as pyeer has it."""

import math
import re
from array import array
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sameface.datasets.text import chunks, table, tidied
from sameface.errors import DataError
from sameface.types import Floats

_TITLE_LINES = 20
_SUMMARY = re.compile(r'"?(total|sum|mean|average)\b', re.IGNORECASE)


def score_files_in(folder: Path) -> tuple[Path, Path]:
    found = [list(folder.glob(pattern)) for pattern in ("[Gg]en*", "[Ii]mp*")]
    if any(len(files) != 1 for files in found):
        raise DataError(
            f"Give two score files, or a folder with one genuine.* and one impostor.* file, unlike {folder}."
        )
    return found[0][0], found[1][0]


def read_scores(path: Path) -> Floats:
    """NaN, -inf and an empty cell under `score` mark a failure."""
    scores = array("d")
    if (rows := table(path, ["score"])) is not None:
        for number, (score, first) in rows:
            _refuse_summary(path, number, first)
            scores.append(_score(path, number, score or "nan"))
    else:
        for number, chunk in chunks(path):
            scores += _bare_numbers(chunk) or array("d", _last_fields(path, tidied(chunk, number), bool(scores)))
    if not scores:
        raise DataError(f"{path} holds no scores. Put one on each line, or name their column 'score'.")
    values = np.frombuffer(scores)
    values[np.isnan(values)] = -np.inf
    return values


def _bare_numbers(chunk: list[str]) -> "array[float] | None":
    """The usual case, ten times as quickly."""
    try:
        scores = array("d", map(float, chunk))
    except ValueError:
        return None
    return None if np.isposinf(scores).any() else scores


def _last_fields(path: Path, lines: Iterator[tuple[int, str]], started: bool) -> Iterator[float]:
    for number, line in lines:
        if not (text := line.strip(",; \t")) or text.startswith("#"):
            continue
        field = "".join(text.replace(";", " ").split()[-1:]).strip('"')
        if "," in field and not re.fullmatch(r"[-+−]?\d+,\d+([eE][-+]?\d+)?", field):  # noqa: RUF001
            field = field.rpartition(",")[2].strip('"')
        if not started and number <= _TITLE_LINES and re.search(r"[^\W\d]", text):
            if not re.search(r"\d|^nan$|inf$|^#|^n/a$", field.lower()):
                continue  # a title or header
            if field.isdigit() and " " in text:
                raise DataError.at(
                    path, number, f"{line[:80]!r} could be a title. Start a title with #, or add a header 'score'."
                )
        _refuse_summary(path, number, text)
        started = True
        yield _score(path, number, field)


def _score(path: Path, number: int, text: str) -> float:
    try:
        score = float(text)
    except ValueError:
        score = _as_written(path, number, text)
    if score == math.inf:
        raise DataError.at(path, number, "a score cannot be infinite.")
    return score


def _refuse_summary(path: Path, number: int, text: str) -> None:
    if _SUMMARY.match(text):
        raise DataError.at(path, number, "this looks like a summary row, not a score. Remove it.")


def _as_written(path: Path, number: int, text: str) -> float:
    # "0,5" can only be a decimal comma, but "12,500" may be thousands and "7,1" two columns.
    if re.fullmatch(r"\W?([1-9]\d*),\d+", text) and not re.fullmatch(r"\W?1,(0|00|0{4,})", text):
        raise DataError.at(path, number, f"{text!r} is ambiguous. Write decimals with a point.")
    try:
        return float(text.replace("\N{MINUS SIGN}", "-").replace(",", "."))
    except ValueError:
        raise DataError.at(path, number, f"{text[:80]!r} is not a score.") from None
