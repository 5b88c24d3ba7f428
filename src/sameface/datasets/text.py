"""Lines and tables from text files, as editors and spreadsheets save them."""

import csv
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from sameface.errors import DataError

MAX_TEXT_BYTES = 2_000_000_000
MAX_LINE = 1_000_000
_HEADER_WITHIN = 50
_CHUNK = 65_536


def chunks(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Runs of lines without their ends, each with the number of its first line."""
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise DataError(f"{path} is past the limit of {MAX_TEXT_BYTES:,} bytes.")
        with path.open(encoding="utf-8-sig") as file:
            number = 1
            while text := file.read(_CHUNK) + file.readline(MAX_LINE + 1):
                chunk = text.removesuffix("\n").split("\n")
                if len(chunk[-1]) > MAX_LINE:
                    raise DataError.at(path, number + len(chunk) - 1, f"past the limit of {MAX_LINE:,} characters.")
                if "\0" in text:
                    raise DataError.at(path, number + text.count("\n", 0, text.index("\0")), "not UTF-8 text.")
                yield number, chunk
                number += len(chunk)
    except UnicodeDecodeError as error:
        raise DataError(f"{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet: 'CSV UTF-8').") from error
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from error


def lines(path: Path) -> Iterator[str]:
    return itertools.chain.from_iterable(chunk for _, chunk in chunks(path))


def tidied(run: Iterable[str], first: int) -> Iterator[tuple[int, str]]:
    """Stripped lines with their numbers, without the blank ones."""
    return ((number, text) for number, line in enumerate(run, first) if (text := line.strip().strip("\ufeff")))


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    return tidied(lines(path), 1)


def table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Iterator[tuple[int, list[str]]] | None:
    """Each row's line number and named cells, then its first cell. None when no line is such a header."""
    if path.exists() and not path.is_file():  # A pipe would lose its start to the search for a header.
        raise DataError(f"{path} is a folder or a pipe. Give an ordinary file.")
    for skipped, line in enumerate(itertools.islice(lines(path), _HEADER_WITHIN)):
        # A lone column has no delimiter, and its commas are then decimal ones.
        for delimiter in ";,\t|":
            header = [cell.strip(" \"'\n\ufeff\xa0").lower() for cell in line.split(delimiter)]
            if set(required) <= set(header):
                return _rows(path, skipped, delimiter, required, optional)
    return None


def relative_path(folder: Path, text: str) -> Path:
    return folder / text.replace("\\", "/")


def _rows(
    path: Path, skipped: int, delimiter: str, required: Sequence[str], optional: Sequence[str]
) -> Iterator[tuple[int, list[str]]]:
    ended = (line.rstrip(" ") + "\n" for line in itertools.islice(lines(path), skipped, None))
    reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=True)
    try:
        header = [cell.strip().strip("'\ufeff").lower() for cell in next(reader)]
        if unclear := [name for name in (*required, *optional) if header.count(name) not in (1, name in required)]:
            raise DataError.at(path, skipped + 1, f"the column {unclear[0]!r} appears twice, or is badly quoted.")
        width, needed = len(header), max(map(header.index, required)) + 1
        wanted = [*(header.index(name) if name in header else width for name in (*required, *optional)), 0]
        for raw in reader:
            cells, number = list(map(str.strip, raw)), skipped + reader.line_num
            blank = not any(cells) and not len(cells) == width == 1  # A lone column's empty cell is written "".
            if blank or (cells[0].lower() == header[0] and list(map(str.lower, cells)) == header):
                continue
            if len(cells) < needed or any(cells[width:]):
                raise DataError.at(path, number, f"{len(cells)} cells, where the header has {width}.")
            cells += [""] * (width + 1 - len(cells))
            yield number, [cells[column] for column in wanted]
    except csv.Error as error:
        raise DataError.at(path, skipped + reader.line_num, f"{error}.") from error
