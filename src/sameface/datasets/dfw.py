"""Disguised Faces in the Wild: the validation protocols, and the test protocols from a label file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sameface.datasets.people import Sample, clean_name, dfw_kind, dfw_sample, read_dfw
from sameface.datasets.protocol import UNUSED, AllPairs, Pairs, Protocol, codes
from sameface.datasets.text import numbered_lines, relative_path, table
from sameface.errors import DataError

_KINDS = ("normal", "validation", "disguised", "impersonator", "bridal", "before", "after")
_SURGERY = {"before", "after"}
# The first four are the official matrix's codes 1 to 4.
_LABELS = ("validation", "disguised", "impersonator", "cross-subject", "surgery", "surgery cross-subject", "other")
MAX_MATRIX_SIDE = 20_000


def read_dfw_validation(root: Path) -> Protocol:
    """`root` holds Testing_data, or is a folder of subjects. The official matrix is used when it is there."""
    if root.name == "Testing_data" and (root.parent / "Testing_data_face_name.txt").is_file():
        root = root.parent
    subjects = root / "Testing_data" if (root / "Testing_data").is_dir() else root
    samples = read_dfw(subjects)
    conditions = {"impersonation": _LABELS[0:3:2], "obfuscation": _LABELS[1:4:2], "overall": _LABELS[:4]}
    names, matrix = root / "Testing_data_face_name.txt", root / "Testing_data_mask_matrix.txt"
    if not matrix.is_file():
        kinds = [dfw_kind(Path(sample.name)) for sample in samples]
        return Protocol("dfw", samples, [_pairs_by_kind(samples, kinds)], _LABELS, conditions)
    on_disk = {_tidy(sample.name): sample for sample in samples}
    listed = [
        on_disk.get(_tidy(line)) or dfw_sample(subjects / _tidy(line), subjects) for _, line in numbered_lines(names)
    ]
    return Protocol("dfw", listed, [_read_matrix(matrix, len(listed))], _LABELS, conditions)


def read_dfw_test(root: Path, labels: Path) -> Protocol:
    """`labels` is a table of file, subject and kind, with paths relative to `root`."""
    if not (rows := list(table(labels, ["file", "subject", "kind"]) or ())):
        raise DataError(f"{labels} needs a header with the columns file, subject and kind, and a row for each photo.")
    samples, kinds = [], []
    for number, (name, subject, kind, _) in rows:
        if kind.lower() not in _KINDS or not (name and subject):
            raise DataError.at(labels, number, f"expected a file, a subject and one of {', '.join(_KINDS)}.")
        person, imitates = (name, subject) if kind.lower() == "impersonator" else (subject, None)
        samples.append(Sample(relative_path(root, name), name, person, imitates=imitates))
        kinds.append(kind.lower())
    conditions = {
        "impersonation": _LABELS[0:3:2],
        "obfuscation": _LABELS[1:4:2],
        "plastic surgery": _LABELS[4:6],
        "overall": _LABELS,
    }
    return Protocol("dfw-test", samples, [_pairs_by_kind(samples, kinds)], _LABELS, conditions)


def _tidy(name: str) -> str:
    return "/".join(clean_name(part) for part in name.replace("\\", "/").split("/")[-2:])


def _label(same_subject: bool, first: str, second: str) -> int:
    kinds = {first, second}
    if "impersonator" in kinds:
        return _LABELS.index("impersonator") if same_subject and len(kinds) == 2 else UNUSED
    if kinds <= _SURGERY:
        return _LABELS.index("surgery" if same_subject else "surgery cross-subject")
    if kinds & _SURGERY:
        return _LABELS.index("other")
    if not same_subject:
        return _LABELS.index("cross-subject")
    return _LABELS.index("disguised" if kinds & {"disguised", "bridal"} else "validation")


def _pairs_by_kind(samples: Sequence[Sample], kinds: Sequence[str]) -> AllPairs:
    labels = [[[_label(same, first, second) for second in _KINDS] for first in _KINDS] for same in (False, True)]
    return AllPairs(
        person=codes(sample.person for sample in samples),
        subject=codes(sample.imitates or sample.person for sample in samples),
        group=np.array([_KINDS.index(kind) for kind in kinds]),
        labels=np.array(labels, np.int8),
    )


def _read_matrix(path: Path, side: int) -> Pairs:
    if not 0 < side <= MAX_MATRIX_SIDE:
        raise DataError(f"{path} needs a name list within the limit of {MAX_MATRIX_SIDE:,} photos, not {side:,}.")
    columns, found = [], []
    for row, (number, line) in enumerate(numbered_lines(path)):
        try:
            values = _numbers(line)
        except ValueError as error:
            raise DataError.at(path, number, "expected only numbers.") from error
        if row >= side or len(values) != side or not np.isin(values, range(5)).all():
            raise DataError.at(path, number, f"expected {side} rows of {side} codes from 0 to 4, one for each name.")
        columns.append((np.flatnonzero(values[row + 1 :]) + row + 1).astype(np.int32))
        found.append(values[columns[-1]].astype(np.int8))
    if len(columns) != side:
        raise DataError(f"{path} has {len(columns)} rows, but the name list has {side} photos.")
    code = np.concatenate(found)
    rows = np.repeat(np.arange(side, dtype=np.int32), [len(part) for part in columns])
    return Pairs(rows, np.concatenate(columns), code <= 2, code - 1)


def _numbers(line: str) -> np.ndarray:
    encoded = line.encode()
    digits, gaps = encoded[::2], encoded[1::2]
    if digits.isdigit() and not gaps.translate(None, b" ,\t"):  # the usual case, far quicker
        return np.frombuffer(digits, np.uint8) - ord("0")
    return np.loadtxt([line.replace(",", " ")], np.float32, comments=None, ndmin=1) if line.strip(", ") else np.zeros(0)
