"""Scores from another system: one a line, or the last field of each line as pyeer has it."""

import math
import re
from array import array
from pathlib import Path

import numpy as np

from sameface.datasets.text import numbered_lines
from sameface.errors import DataError
from sameface.types import Floats


def score_files_in(folder: Path) -> tuple[Path, Path]:
    found = [list(folder.glob(pattern)) for pattern in ("[Gg]en*", "[Ii]mp*")]
    if any(len(files) != 1 for files in found):
        raise DataError(
            f"Give two score files, or a folder with one genuine.* and one impostor.* file, unlike {folder}."
        )
    return found[0][0], found[1][0]


def read_scores(path: Path) -> Floats:
    """A score of NaN or -inf marks a failure. Lines before the first score are a title or header."""
    scores = array("d")
    for number, line in numbered_lines(path):
        try:
            score = float(line)
        except ValueError:
            if (parsed := _last_field(path, number, line, required=bool(scores) or number > 20)) is None:
                continue
            score = parsed
        if score == math.inf:
            raise DataError.at(path, number, "a score cannot be infinite.")
        scores.append(score)
    if not scores:
        raise DataError(f"{path} holds no scores.")
    values = np.frombuffer(scores)
    return np.where(np.isnan(values), -np.inf, values)


def _last_field(path: Path, number: int, line: str, *, required: bool) -> float | None:
    text = line.strip(",; \t").replace("\N{MINUS SIGN}", "-")
    if not text or text.startswith("#"):
        return None
    field = re.split(r"[;\s]+", text)[-1].strip('"')
    if re.fullmatch(r"[-+]?\d+,\d+([eE][-+]?\d+)?", field):
        # "0,5" can only be a decimal comma, but "12,500" may be thousands or two columns.
        if not (re.match(r"[-+]?0,|-1,0+$|1,0+$", field) and not re.fullmatch(r"1,000", field)) and ";" not in text:
            raise DataError.at(path, number, f"{field!r} is ambiguous. Write decimals with a point.")
        field = field.replace(",", ".")
    try:
        score = float(field.rpartition(",")[2].strip('"'))
    except ValueError:
        if required:
            raise DataError.at(path, number, f"{line[:80]!r} does not end in a score.") from None
        return None
    # A title such as "Scores 2026" ends in a number too.
    if not required and re.fullmatch(r"\d+", field) and re.search(r"[^\W\d]", text):
        raise DataError.at(path, number, f"{line[:80]!r} could be a title or a score. Remove it, or start it with #.")
    return score
