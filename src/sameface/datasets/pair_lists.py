"""Lists of pairs: a user's CSV, and the LFW, Kaggle-LFW and CPLFW formats."""

import functools
import itertools
import logging
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from sameface.datasets.people import Sample, clean_name
from sameface.datasets.protocol import Protocol, Row, listed
from sameface.datasets.text import numbered_lines, relative_path, table
from sameface.errors import DataError
from sameface.folders import SUFFIXES, find_photos

log = logging.getLogger("sameface")
# Spreadsheets write TRUE and FALSE in their own language.
_YES = "1 true t yes y same genuine match wahr vrai verdadero vero verdadeiro waar".split()
_NO = "0 false f no n different impostor imposter mismatch falsch faux falso onwaar".split()
_TRUTH = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)
Fields = Iterator[tuple[int, list[str]]]


def read_pairs(path: Path, images: Path | None = None, name: str = "pairs") -> Protocol:
    """Any of the formats. Photos are looked for in `images`, by default the file's own folder."""
    folder = images or path.parent
    if (cells := table(path, ["a", "b", "same"], ["condition"])) is not None:
        rows = _csv_rows(path, cells, folder)
    else:
        head = itertools.islice(_fields(path), 5)
        is_cplfw = any(len(words) == 2 and Path(words[0]).suffix.lower() in SUFFIXES for _, words in head)
        rows = (_cplfw_rows if is_cplfw else _lfw_rows)(path, _fields(path), photo_index(folder))
    return checked(name, path, rows)


def checked(name: str, path: Path, rows: Iterable[Row]) -> Protocol:
    """A few missing photos count as failures. If most are missing, the folder is wrong."""
    first_line: dict[str, int] = {}

    def noted(row: Row) -> Row:
        first_line.setdefault(row.a.name, row.line)
        first_line.setdefault(row.b.name, row.line)
        return row

    protocol = listed(name, map(noted, rows), path)
    missing = sorted((first_line[s.name], str(s.source)) for s in protocol.samples if not os.path.isfile(s.source))
    if len(missing) > len(first_line) / 2:
        problem = f"{missing[0][1]} does not exist, nor do most listed photos. Check the paths, or pass --images."
        raise DataError.at(path, missing[0][0], problem)
    for number, source in missing[:10]:
        log.warning("%s, line %d: %s does not exist, so its pairs count as failures.", path, number, source)
    return protocol


def photo_index(folder: Path) -> Callable[[str, str], Sample]:
    """Finds a photo by its name without extension, at any depth: archives unpack in different ways."""
    by_stem: dict[str, list[Path]] = {}

    @functools.cache
    def find(stem: str, person: str) -> Sample:
        if not by_stem:
            for photo in find_photos([folder]):
                by_stem.setdefault(clean_name(photo.stem), []).append(photo)
        found = by_stem.get(clean_name(stem)) or [folder / person / f"{stem}.jpg"]
        nearest = [photo for photo in found if len(photo.parts) == min(len(other.parts) for other in found)]
        if len(nearest) > 1:
            raise DataError(f"Both {nearest[0]} and {nearest[1]} could be meant. Name one folder with --images.")
        return Sample(nearest[0], Path(os.path.relpath(nearest[0], folder)).as_posix(), person)

    return find


def _fields(path: Path) -> Fields:
    return ((number, words) for number, line in numbered_lines(path) if (words := re.findall(r'[^\s,;"]+', line)))


def _truth(path: Path, number: int, text: str) -> bool:
    if (truth := _TRUTH.get(text.lower())) is not None:
        return truth
    try:
        return _TRUTH[re.sub(r"^([01])([.,]0+)?(e\+?0+)?$", r"\1", text.lower())]
    except KeyError:
        raise DataError.at(path, number, f"'same' is {text!r}. Write 1 or 0, yes or no, true or false.") from None


def _csv_rows(path: Path, cells: Fields, folder: Path) -> Iterator[Row]:
    @functools.cache
    def sample(text: str) -> Sample:
        # macOS and other systems spell accented names differently.
        spellings = [
            relative_path(folder, form) for form in (text, *(unicodedata.normalize(f, text) for f in ("NFC", "NFD")))
        ]
        return Sample(next(filter(os.path.isfile, spellings), spellings[0]), text.replace("\\", "/"), "")

    for number, (a, b, same, condition, _) in cells:
        if not (a and b):
            raise DataError.at(path, number, "a pair needs a photo in both 'a' and 'b'.")
        yield Row(sample(a), sample(b), _truth(path, number, same), condition, number)


def _lfw_rows(path: Path, fields: Fields, find: Callable[[str, str], Sample]) -> Iterator[Row]:
    def photo(person: str, index: str) -> Sample:
        return find(f"{person}_{int(index):04d}", person)

    for position, (number, words) in enumerate(fields):
        match [bool(re.fullmatch(r"[0-9]{1,9}", word)) for word in words]:
            case [_, True, True]:
                yield Row(photo(words[0], words[1]), photo(words[0], words[2]), True, line=number)
            case [_, True, _, True]:
                yield Row(photo(*words[:2]), photo(*words[2:]), words[0] == words[2], line=number)
            case numeric if position == 0 and (all(numeric) or words[0].lower() == "name"):
                continue
            case _:
                expected = "a header with the columns a, b and same, or 'name i j' or 'name i name j'"
                raise DataError.at(path, number, f"expected {expected}, got {' '.join(words)[:80]!r}.")


def _cplfw_rows(path: Path, fields: Fields, find: Callable[[str, str], Sample]) -> Iterator[Row]:
    """Two lines a pair, each 'file label'. CALFW's labels above 1 are the folds of genuine pairs."""
    entries = []
    for position, (number, words) in enumerate(fields):
        if len(words) == 2 and re.fullmatch(r"[0-9]{1,9}", words[1]):
            stem = Path(words[0]).stem
            entries.append((number, find(stem, stem.rpartition("_")[0] or stem), int(words[1]) > 0))
        elif position > 0:
            raise DataError.at(path, number, "expected a file name and 1 or 0.")
    if len(entries) % 2:
        raise DataError.at(path, entries[-1][0], "this photo has no partner on the next line.")
    for (number, a, same), (next_number, b, also_same) in zip(entries[::2], entries[1::2], strict=True):
        if same != also_same:
            raise DataError.at(path, next_number, f"the label differs from its partner's on line {number}.")
        yield Row(a, b, same, line=number)
