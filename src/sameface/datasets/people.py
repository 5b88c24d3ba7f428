"""Sets of people: one folder a person, and the ROF, RMFRD, CFP and DFW variations on that."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sameface.errors import DataError
from sameface.folders import find_photos, is_clutter
from sameface.types import Covering

DfwKind = Literal["normal", "validation", "disguised", "impersonator"]
_ROF = {"neutral": Covering.NONE, "masked": Covering.MASK, "sunglasses": Covering.SUNGLASSES}
_RMFRD = {"AFDB_face_dataset": Covering.NONE, "AFDB_masked_face_dataset": Covering.MASK}
_DFW = ("Training_data", "Testing_data")


@dataclass(frozen=True, slots=True)
class Sample:
    source: Path | bytes
    name: str  # how reports refer to the photo
    person: str
    covering: Covering | None = None  # as the data set labels it
    imitates: str | None = None  # an impersonator is a person of their own

    def __hash__(self) -> int:
        return hash(self.name)  # Far quicker than hashing the source, and as distinct.


def subfolders(root: Path) -> list[Path]:
    if not root.is_dir():
        raise DataError(f"{root} is not a folder.")
    return [root / name for name in sorted(e.name for e in os.scandir(root) if e.is_dir() and not is_clutter(e.name))]


def clean_name(name: str) -> str:
    """Without the byte-order marks and spaces that DFW has, and in one Unicode form across systems."""
    return unicodedata.normalize("NFC", name.replace("\ufeff", "").strip())


def is_held_out(person: str, share: float) -> bool:
    """Decided by name alone, so that every recipe and run holds out the same people."""
    return int.from_bytes(hashlib.sha256(person.encode(errors="replace")).digest()[:4]) < share * 2**32


def read_folder(root: Path) -> list[Sample]:
    return _nonempty(_people_in(root, root, None), root, "one folder of photos for each person")


def read_rof(root: Path) -> list[Sample]:
    return _by_covering(root, _ROF)


def read_rmfrd(root: Path) -> list[Sample]:
    return _by_covering(root, _RMFRD)


def dfw_kind(path: Path) -> DfwKind:
    stem = clean_name(path.stem)
    if "_h_" in stem:
        return "disguised"
    if "_I_" in stem:
        return "impersonator"
    return "validation" if stem.endswith("_a") else "normal"


def dfw_sample(path: Path, root: Path) -> Sample:
    name, subject = path.relative_to(root).as_posix(), clean_name(path.parent.name)
    if dfw_kind(path) == "impersonator":
        return Sample(path, name, name, imitates=subject)
    return Sample(path, name, subject)


def read_dfw(root: Path) -> list[Sample]:
    """The subjects of one DFW split."""
    samples = [dfw_sample(path, root) for path in find_photos(subfolders(root))]
    return _nonempty(samples, root, "one folder of photos for each DFW subject")


def read_sets(root: Path) -> dict[Path, list[Sample]]:
    """The people below `root` in any known layout. A folder of data sets gives one entry for each."""
    if reader := _layout_of(root):
        return {root: reader(root)}
    children = subfolders(root)
    if any(_layout_of(child) for child in children):
        return {path: samples for child in children for path, samples in read_sets(child).items()}
    samples = read_folder(root)
    is_dfw = root.name in _DFW or any(re.search(r"_I_\d", sample.name) for sample in samples)
    return {root: read_dfw(root) if is_dfw else samples}


def _layout_of(root: Path) -> Callable[[Path], list[Sample]] | None:
    names = {path.name for path in subfolders(root)}
    if "neutral" in names and names <= _ROF.keys() and subfolders(root / "neutral"):
        return read_rof
    if names & _RMFRD.keys():
        return read_rmfrd
    if (root / "Data" / "Images").is_dir():
        return lambda root: _people_in(root / "Data" / "Images", root, None)
    if _DFW[0] in names:  # Testing_data is the benchmark, so it stays out.
        return lambda root: read_dfw(root / _DFW[0])
    return None


def _people_in(folder: Path, root: Path, covering: Covering | None) -> list[Sample]:
    samples, depth = [], len(root.parts)
    for own in subfolders(folder):
        person = _person(own, covering)
        samples += [Sample(path, "/".join(path.parts[depth:]), person, covering) for path in find_photos([own])]
    return samples


def _person(folder: Path, covering: Covering | None) -> str:
    name = clean_name(folder.name)
    return name if covering is None else re.sub(r"_wearing_(mask|sunglasses)$", "", name)


def _by_covering(root: Path, layout: dict[str, Covering]) -> list[Sample]:
    present = {name: covering for name, covering in layout.items() if (root / name).is_dir()}
    samples = [sample for name, covering in present.items() for sample in _people_in(root / name, root, covering)]
    return _nonempty(samples, root, f"the folders {', '.join(layout)}")


def _nonempty(samples: list[Sample], root: Path, expected: str) -> list[Sample]:
    if not samples:
        raise DataError(f"No photos found in {root}. Expected {expected}.")
    return samples
