"""A gallery in one file that only its owner can read."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from sameface.errors import GalleryError, OutputError
from sameface.gallery.database import NEW_ROWS, Session, schema
from sameface.types import Floats

_APPLICATION_ID = 0x53414D45  # "SAME"
_WAIT_SECONDS = 30


class SqliteDatabase:
    def __init__(self, path: Path, *, create: bool) -> None:
        self.name = str(path)
        self._lock = threading.RLock()
        with self._explained():
            if not path.exists():
                if not create:
                    raise GalleryError(f"There is no gallery at {path}. Enrol somebody first.")
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch(0o600)
            self._connection = sqlite3.connect(
                path.absolute(), _WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            # A rollback journal is gone after each commit, where a write-ahead log would keep forgotten rows.
            self._connection.executescript("PRAGMA synchronous = EXTRA; PRAGMA secure_delete = ON")
            # Otherwise VACUUM copies every template to the system's temporary folder, which may be another disk.
            self._connection.execute("PRAGMA temp_store = MEMORY")
            if self._connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
                self._set_up(path)

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Session]:
        with self._lock, self._explained(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield self._connection

    def insert(self, session: Session, templates: Iterable[tuple[str, int, Floats]]) -> None:
        rows = ((name, covering, raw.astype("<f4").tobytes()) for name, covering, raw in templates)
        self._connection.executemany(f"INSERT INTO {NEW_ROWS} VALUES (?, ?, ?)", rows)

    def unpack(self, stored: Sequence[bytes]) -> Floats:
        return np.frombuffer(b"".join(stored), "<f4").reshape(len(stored), -1)

    def scrub(self) -> None:
        # secure_delete misses the copies that page splits leave behind.
        with self._lock, self._explained():
            self._connection.execute("VACUUM")
            # This matters only if somebody has switched the file to a write-ahead log.
            if self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise GalleryError(f"Another program is reading the write-ahead log of {self.name}.")

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _set_up(self, path: Path) -> None:
        with self.transaction(write=True) as session:
            owner = session.execute("PRAGMA application_id").fetchone()[0]
            if owner == _APPLICATION_ID:  # another process got there first
                return
            if owner or session.execute("SELECT 1 FROM sqlite_master").fetchone():
                raise GalleryError(f"{path} is another program's database, not a gallery. Choose another file.")
            path.chmod(0o600)
            for statement in (
                *schema("INTEGER PRIMARY KEY AUTOINCREMENT", "BLOB"),
                f"PRAGMA application_id = {_APPLICATION_ID}",
            ):
                session.execute(statement)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OutputError:  # an export's, within a transaction
            raise
        except (sqlite3.Error, OSError) as error:
            raise GalleryError(f"The gallery {self.name} cannot be used: {error}.") from error
