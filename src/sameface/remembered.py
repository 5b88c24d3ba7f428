"""The cache of what was seen in each photo: named parts under a key, in SQLite."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sameface.errors import DataError

_CODE = "finder geometry images observe quality search occlusion/* models/*".split()
_SAVED_AT_ONCE = 500


class Remembered:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._unsaved: list[tuple[bytes, str, bytes]] = []

    def parts(self, key: bytes) -> dict[str, bytes]:
        return dict(self._connection.execute("SELECT part, value FROM seen WHERE key = ?", (key,)))

    def add(self, key: bytes, parts: dict[str, bytes]) -> None:
        self._unsaved += [(key, name, value) for name, value in parts.items()]
        if len(self._unsaved) >= _SAVED_AT_ONCE:
            self.save()

    def save(self) -> None:
        with self._connection:
            self._connection.executemany("INSERT OR REPLACE INTO seen VALUES (?, ?, ?)", self._unsaved)
        self._unsaved.clear()


@contextmanager
def remembering(path: Path | None) -> Iterator[Remembered]:
    """What was added is saved even when the block is interrupted. With no path, nothing outlives it."""
    try:
        if path:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            path.touch(0o600)  # Embeddings are biometric data.
        with closing(sqlite3.connect(path or ":memory:", timeout=60)) as connection:
            connection.execute(
                "CREATE TABLE IF NOT EXISTS seen (key BLOB, part TEXT, value BLOB, PRIMARY KEY (key, part))"
            )
            remembered = Remembered(connection)
            try:
                yield remembered
            finally:
                remembered.save()
    except (sqlite3.Error, PermissionError) as error:
        raise DataError(f"The cache {path} cannot be used ({error}). Delete it, or pass --no-cache.") from error


def code_digest() -> str:
    """A change to any code that shapes an observation makes the old ones miss."""
    paths = [path for pattern in _CODE for path in sorted(Path(__file__).parent.glob(f"{pattern}.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
