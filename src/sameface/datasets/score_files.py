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
_DELIMITER, _CELL_END = re.compile(r"[\s;,]+"), re.compile(r"[\t;,]")
_SCORE_NAME = re.compile("scor|sim|dist|cos", re.IGNORECASE)
_OTHER_NAME = re.compile(r"label|same|genuine|match|truth|class|index|(\b|_)id\b", re.IGNORECASE)
_NAME_IT = "Separate the columns with commas, and name the one with the scores 'score'."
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
        scores = _Unnamed(path).read()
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


class _Unnamed:
    """Scores with no `score` header: the last field of each line, unless there is reason to doubt that."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._header: list[str] = []
        self._padded = False  # Such a header may really be a row without its score.
        self._columns = self._cells = 0  # of the first score's line; spaces end a column, but not a cell

    def read(self) -> "array[float]":
        scores = array("d")
        for first, chunk in chunks(self._path):
            scores += _bare_numbers(chunk) or array("d", self._last_fields(tidied(chunk, first)))
            self._columns = self._columns or min(len(scores), 1)
        if self._columns > 1 and np.isin(scores, (0, 1)).all():
            raise DataError(f"The last column of {self._path} holds only 0 and 1, like labels. {_NAME_IT}")
        return scores

    def _last_fields(self, lines: Iterator[tuple[int, str]]) -> Iterator[float]:
        for number, line in lines:
            if not (text := line.strip(",; \t")) or text.startswith("#"):
                continue
            field = "".join(text.replace(";", " ").split()[-1:]).strip('"')
            if "," in field and not re.fullmatch(r"[-+−]?\d+,\d+([eE][-+]?\d+)?", field):  # noqa: RUF001
                field = field.rpartition(",")[2].strip('"')
            if not self._columns and self._is_title(number, text, field):
                self._header, self._padded = _DELIMITER.split(text), line.endswith((",", ";"))
                continue
            _refuse_summary(self._path, number, text)
            score = _score(self._path, number, field or "nan")
            self._check_columns(number, text[: text.rindex(field)], field)
            yield score

    def _is_title(self, number: int, text: str, field: str) -> bool:
        if number > _TITLE_LINES or not re.search(r"[^\W\d]", text):
            return False
        if field.isdigit() and " " in text:
            raise DataError.at(
                self._path, number, f"{text[:80]!r} could be a title. Start a title with #, or add a header 'score'."
            )
        return not re.search(r"\d|^nan$|inf$|^#|^n/a$|^$", field.lower())

    def _check_columns(self, number: int, before_score: str, score: str) -> None:
        unquoted = re.sub(r'"[^"]*"', "text", before_score)
        columns, cells = len(_DELIMITER.split(unquoted)), len(_CELL_END.findall(unquoted))
        if not self._columns:
            self._columns, self._cells = columns, cells
            if self._header_casts_doubt():
                raise DataError.at(
                    self._path, number, f"the line above ends with {self._header[-1][:40]!r}. {_NAME_IT}"
                )
        elif cells < self._cells or (columns < self._columns and score.isdigit()):
            raise DataError.at(self._path, number, "this line ends before its score. Write nan for a failure.")

    def _header_casts_doubt(self) -> bool:
        if len(self._header) < 2 or _SCORE_NAME.search(self._header[-1]):
            return False
        if len(self._header) == self._columns:
            return bool(_OTHER_NAME.search(self._header[-1]) or any(map(_SCORE_NAME.search, self._header)))
        return self._padded and len(self._header) + 1 == self._columns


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
