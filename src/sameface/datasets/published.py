"""The benchmark paper's data sets, in the layouts that their authors publish."""

import dataclasses
import re
from pathlib import Path

import numpy as np

from sameface.datasets.pair_lists import checked, photo_index, read_pairs
from sameface.datasets.people import Sample
from sameface.datasets.protocol import AllPairs, Pairs, Protocol, Row, all_pairs
from sameface.datasets.text import numbered_lines, relative_path
from sameface.errors import DataError
from sameface.types import Covering

MAX_MAT_BYTES = 20_000_000


def read_lfw(root: Path) -> Protocol:
    lists = [root] if root.is_file() else [root / "pairs.txt", root / "pairs.csv", root.parent / "pairs.txt"]
    path = next(filter(Path.is_file, lists), lists[0])
    return read_pairs(path, None if root.is_file() else root, "lfw")


def read_cfp_fp(root: Path) -> Protocol:
    folder = root / "Protocol"
    frontal, profile = (_cfp_photos(folder / f"Pair_list_{pose}.txt") for pose in "FP")
    rows = []
    for fold in sorted((folder / "Split" / "FP").glob("[0-9]*")):
        for name, same in (("same.txt", True), ("diff.txt", False)):
            for number, line in numbered_lines(fold / name):
                first, _, second = (part.strip() for part in line.partition(","))
                if first not in frontal or second not in profile:
                    raise DataError.at(fold / name, number, f"{line[:80]!r} is not a frontal and a profile index.")
                rows.append(Row(frontal[first], profile[second], same, line=number))
    return checked("cfp-fp", folder / "Split" / "FP", rows)


def _cfp_photos(path: Path) -> dict[str, Sample]:
    photos = {}
    for number, line in numbered_lines(path):
        if not (found := re.fullmatch(r"(\d+)\s+(.+)", line)):
            raise DataError.at(path, number, "expected an index and a path.")
        photo = relative_path(path.parent, found[2])
        photos[found[1]] = Sample(photo, found[2].removeprefix("../"), photo.parent.parent.name)
    return photos


def read_agedb_30(root: Path) -> Protocol:
    from scipy.io import loadmat

    path, find = root / "04_FINAL_protocol_30_years.mat", photo_index(root / "03_Protocol_Images")
    try:
        if path.stat().st_size > MAX_MAT_BYTES:
            raise DataError(f"{path} is past the limit of {MAX_MAT_BYTES:,} bytes.")
        folds = [np.asarray(fold) for fold in loadmat(str(path), variable_names=["splits"])["splits"].ravel()]
        names = [[_first_text(cell) for cell in pair] for fold in folds for pair in _unwrapped(fold).T]
        pairs = [[find(name, name.split("_")[0]) for name in (a, b)] for a, b in names]
    except DataError:
        raise
    except Exception as error:  # scipy raises many types on a damaged file
        raise DataError(f"{path} is missing or is not AgeDB's protocol ({error}).") from error
    return checked(
        "agedb-30", path, [Row(a, b, a.person == b.person, line=number) for number, (a, b) in enumerate(pairs, 1)]
    )


def _unwrapped(cells: np.ndarray) -> np.ndarray:
    """MATLAB wraps each level in a 1x1 cell or struct."""
    while cells.size == 1:
        inner = cells.ravel()[0]
        cells = inner[0] if isinstance(inner, np.void) else inner
    return cells


def _first_text(cell: object) -> str:
    while not isinstance(cell, str):
        cell = cell[0] if isinstance(cell, np.void) else np.ravel(cell)[0]  # type: ignore[call-overload]
    return str(cell)


def read_mfr2(root: Path) -> Protocol:
    """The official pairs, then all pairs by true mask state."""
    official, find = read_pairs(root / "pairs.txt", root, "mfr2"), photo_index(root)
    worn = {}
    for number, line in numbered_lines(root / "mfr2_labels.txt"):
        if not (found := re.fullmatch(r"(.+?)\s*,\s*([0-9]{1,9})\s*,\s*(.+)", line)):
            raise DataError.at(root / "mfr2_labels.txt", number, "expected 'name, number, type'.")
        sample = find(f"{found[1]}_{int(found[2]):04d}", found[1])
        worn[sample] = Covering.NONE if found[3] == "no-mask" else Covering.MASK
    if unlabelled := [sample for sample in official.samples if sample not in worn]:
        raise DataError(f"{root / 'mfr2_labels.txt'} has no line for {unlabelled[0].name}.")
    order = dict.fromkeys([*official.samples, *worn])
    every = all_pairs("mfr2", [dataclasses.replace(sample, covering=worn[sample]) for sample in order])
    listed, crossed = official.pair_sets[0], every.pair_sets[0]
    assert isinstance(listed, Pairs)
    assert isinstance(crossed, AllPairs)
    labels = [*every.labels, "official"]
    listed = listed._replace(label=np.full_like(listed.label, len(every.labels)))
    return Protocol("mfr2", every.samples, [listed, crossed], labels, {"official": ("official",), **every.conditions})
