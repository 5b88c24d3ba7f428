"""Protocols by name."""

from collections.abc import Callable
from pathlib import Path

from sameface.datasets import dfw, people, published
from sameface.datasets.insightface_bin import read_bin
from sameface.datasets.pair_lists import read_pairs
from sameface.datasets.protocol import Protocol, all_pairs
from sameface.errors import DataError, SettingError

_READERS: dict[str, Callable[[Path], Protocol]] = {
    "lfw": published.read_lfw,
    "cfp-fp": published.read_cfp_fp,
    "agedb-30": published.read_agedb_30,
    "bin": read_bin,
    "mfr2": published.read_mfr2,
    "dfw": dfw.read_dfw_validation,
    "rof": lambda root: all_pairs("rof", people.read_rof(root)),
    "rmfrd": lambda root: all_pairs("rmfrd", people.read_rmfrd(root)),
    "folder": lambda root: all_pairs("folder", people.read_folder(root)),
    "pairs": read_pairs,
}


def read_protocol(name: str, path: Path, *, labels: Path | None = None, images: Path | None = None) -> Protocol:
    if name not in _READERS:
        raise SettingError(f"Unknown protocol {name!r}. Choose from {', '.join(_READERS)}, scores.")
    if (labels and name != "dfw") or (images and name != "pairs"):
        raise SettingError("--labels belongs to the dfw protocol, and --images to pairs.")
    if not path.exists():
        raise DataError(f"{path} does not exist.")
    if labels:
        return dfw.read_dfw_test(path, labels)
    if images:
        return read_pairs(path, images)
    if path.suffix.lower() == ".bin" and name in ("lfw", "cfp-fp", "agedb-30"):
        return read_bin(path, name)
    return _READERS[name](path)
