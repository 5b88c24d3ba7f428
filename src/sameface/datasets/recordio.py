"""MXNet RecordIO (`train.rec` with `train.idx`), the container of MS1MV2 and its successors."""

import mmap
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sameface.datasets.text import numbered_lines
from sameface.errors import DataError
from sameface.images import MAX_BYTES

_MAGIC = struct.pack("<I", 0xCED7230A)
_HEADER = struct.Struct("<IfQQ")
_WHOLE, _LAST = 0, 3


class Records:
    """Reads in place, so a set of millions of images costs only its index in memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        index = path.with_suffix(".idx")
        offsets = {}
        for number, line in numbered_lines(index):
            try:
                key, offset = map(int, line.split())
            except ValueError:
                raise DataError.at(index, number, "expected a key and a byte offset.") from None
            if not 0 <= offset < 2**62:
                raise DataError.at(index, number, "the offset is out of range.")
            offsets[key] = offset
        try:
            with path.open("rb") as file:
                self._data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except (OSError, ValueError) as error:
            raise DataError(f"{path} cannot be read: {error}.") from error
        keys = sorted(offsets)
        if 0 in offsets:
            labels, image = self.read(offsets[0])
            if not image:  # Key 0 is a directory, whose first label is one past the last image.
                keys = [key for key in keys if 0 < key < labels[0]]
        self.offsets = np.array([offsets[key] for key in keys], np.int64)

    def people(self) -> Iterator[tuple[int, int | DataError]]:
        """Each image's offset with its class, or with what is wrong with it."""
        for offset in self.offsets.tolist():
            try:
                labels, image = self.read(offset)
            except DataError as error:
                yield offset, error
                continue
            if image:  # float32 cannot count past 2**24, so a directory entry can slip into the range
                yield offset, int(labels[0])

    def read(self, offset: int) -> tuple[tuple[float, ...], bytes]:
        """The labels and the encoded image of one record."""
        try:
            payload = _MAGIC.join(self._parts(offset))
            count, label, _, _ = _HEADER.unpack_from(payload)
            labels = struct.unpack_from(f"<{count}f", payload, _HEADER.size) if count else (label,)
            if not all(0 <= value < 2**31 for value in labels[:1]):
                raise ValueError("its label is not a class number")
        except (struct.error, ValueError) as error:
            raise DataError(f"{self.path}: the record at byte {offset} is damaged ({error}).") from error
        return labels, payload[_HEADER.size + 4 * count :]

    def _parts(self, start: int) -> Iterator[bytes]:
        offset = start
        while True:
            magic, word = struct.unpack_from("<4sI", self._data, offset)
            flag, length = word >> 29, word & (2**29 - 1)
            end = offset + 8 + length
            if magic != _MAGIC or end > len(self._data):
                raise ValueError("its frame is wrong or cut short")
            if end > start + MAX_BYTES:
                raise ValueError(f"it is past the limit of {MAX_BYTES:,} bytes")
            yield self._data[offset + 8 : end]
            if flag in (_WHOLE, _LAST):
                return
            offset = end + -length % 4
