"""Lines and tables from text files, as editors and spreadsheets save them."""

import csv
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from sameface.errors import DataError

MAX_TEXT_BYTES = 2_000_000_000
MAX_LINE = 1_000_000
_HEADER_WITHIN = 50


def lines(path: Path) -> Iterator[str]:
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise DataError(f"{path} is past the limit of {MAX_TEXT_BYTES:,} bytes.")
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE + 1), ""), 1):
                if len(line) > MAX_LINE or "\0" in line:
                    raise DataError.at(path, number, f"not UTF-8 text, or a line past {MAX_LINE:,} characters.")
                yield line
    except UnicodeDecodeError as error:
        raise DataError(f"{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet: 'CSV UTF-8').") from error
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from error


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Stripped lines with their numbers, without the blank ones."""
    return ((number, text) for number, line in enumerate(lines(path), 1) if (text := line.strip().strip("\ufeff")))


def table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Iterator[tuple[int, list[str]]] | None:
    """Each row's line number and named cells, then its first cell. None when no line is such a header."""
    for skipped, line in enumerate(itertools.islice(lines(path), _HEADER_WITHIN)):
        # A lone column has no delimiter, and its commas are then decimal ones.
        for delimiter in ";,\t|":
            header = [cell.strip(" \"'\n\ufeff\xa0").lower() for cell in line.split(delimiter)]
            if set(required) <= set(header):
                return _rows(path, skipped, delimiter, [*required, *optional])
    return None


def relative_path(folder: Path, text: str) -> Path:
    return folder / text.replace("\\", "/")


def _rows(path: Path, skipped: int, delimiter: str, names: list[str]) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(itertools.islice(lines(path), skipped, None), delimiter=delimiter, skipinitialspace=True)
    try:
        header = [cell.strip().strip("'\ufeff").lower() for cell in next(reader)]
        if repeated := [name for name in names if header.count(name) > 1]:
            raise DataError.at(path, skipped + 1, f"the column {repeated[0]!r} appears twice.")
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            if any(cells[len(header) :]):
                raise DataError.at(path, skipped + reader.line_num, f"more cells than the header's {len(header)}.")
            if any(cells) and [cell.lower() for cell in cells] != header:
                row = dict(zip(header, cells, strict=False))
                yield skipped + reader.line_num, [*(row.get(name, "") for name in names), cells[0]]
    except csv.Error as error:
        raise DataError.at(path, skipped + reader.line_num, f"{error}.") from error
