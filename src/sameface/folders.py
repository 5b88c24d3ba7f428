"""Finding the photos below a folder."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .png .webp .heic .heif .hif .avif .tif .tiff .bmp .gif .jp2 .ppm .pgm".split()
)


def find_photos(paths: Iterable[Path]) -> Iterator[Path]:
    """Files as given, and the photos below folders in sorted order, without hidden ones."""
    for path in paths:
        if path.is_dir():
            yield from _photos_below(path, frozenset())
        else:
            yield path


def _photos_below(folder: Path, above: frozenset[str]) -> Iterator[Path]:
    real = os.path.realpath(folder)
    if real in above:  # a link back to a parent
        return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        yield folder  # so that it is reported like any other unreadable file
        return
    for entry in entries:
        if is_clutter(entry.name):
            continue
        if entry.is_dir():
            yield from _photos_below(folder / entry.name, above | {real})
        elif os.path.splitext(entry.name)[1].lower() in SUFFIXES and (entry.is_file() or entry.is_symlink()):
            yield folder / entry.name


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"
