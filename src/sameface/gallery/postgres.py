"""A gallery in PostgreSQL with pgvector, which several service replicas can share."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
import psycopg
from pgvector.psycopg import register_vector
from psycopg.types.string import ByteaBinaryLoader
from psycopg_pool import ConnectionPool

from sameface.errors import GalleryError
from sameface.gallery.database import NEW_ROWS, Session, schema
from sameface.types import Floats

Connection: TypeAlias = psycopg.Connection[Any]
_WRITE_LOCK = "SELECT pg_advisory_xact_lock(1396788549)"
_WAIT_SECONDS = 30
# A writer must see what was committed while it waited for the lock, whatever the server's defaults.
_SETTINGS = (
    f"SET lock_timeout = '{_WAIT_SECONDS}s'; SET synchronous_commit = on; "
    "SET default_transaction_isolation = 'read committed'"
)
# Whatever makes the server keep rows that were deleted before the given transaction.
_HOLDS_OLD_ROWS = """
SELECT 1 FROM (
    SELECT backend_xid FROM pg_stat_activity
    UNION ALL SELECT backend_xmin FROM pg_stat_activity WHERE coalesce(datname = current_database(), true)
    UNION ALL SELECT xmin FROM pg_replication_slots
    UNION ALL SELECT transaction FROM pg_prepared_xacts
) AS holders (oldest) WHERE age(oldest) >= age(%s::xid)
"""


class _Session:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        return self.connection.execute(sql.replace("?", "%s"), parameters, binary=True)


class PostgresDatabase:
    def __init__(self, url: str, *, create: bool) -> None:
        parts = _parsed(url)
        self.name = f"PostgreSQL database {parts.get('dbname', '')}".strip()
        options = {"connect_timeout": parts.get("connect_timeout", 10), "autocommit": True, "client_encoding": "utf8"}
        with self._explained(), psycopg.connect(url, **options) as connection:
            connection.execute(_SETTINGS)
            if not _has_gallery(connection):
                if not create:
                    raise GalleryError(f"There is no gallery in the {self.name}. Enrol somebody first.")
                _set_up(connection)
        self._pool: ConnectionPool = ConnectionPool(
            url, kwargs=options, min_size=1, max_size=8, open=True, configure=_configure, check=self._check
        )

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Session]:
        with self._explained(), self._pool.connection(_WAIT_SECONDS) as connection, connection.transaction():
            connection.execute(_WRITE_LOCK if write else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield _Session(connection)

    def insert(self, session: _Session, templates: Iterable[tuple[str, int, Floats]]) -> None:
        with session.connection.cursor().copy(f"COPY {NEW_ROWS} FROM STDIN WITH (FORMAT BINARY)") as copy:
            copy.set_types(["text", "smallint", "vector"])
            for template in templates:
                copy.write_row(template)

    def unpack(self, stored: Sequence[bytes]) -> Floats:
        """pgvector's binary form is a four-byte header and big-endian floats."""
        return np.frombuffer(b"".join(stored), ">f4").reshape(len(stored), -1)[:, 1:].astype(np.float32)

    def scrub(self) -> None:
        with self._explained(), self._pool.connection(_WAIT_SECONDS) as connection:
            [(deleted_before,)] = connection.execute("SELECT pg_current_xact_id()::xid::text")
            deadline = time.monotonic() + _WAIT_SECONDS
            while connection.execute(_HOLDS_OLD_ROWS, [deleted_before]).fetchone():
                if time.monotonic() > deadline:
                    raise GalleryError("An older transaction or a replica makes the server keep deleted rows.")
                time.sleep(0.05)
            where = "SELECT pg_relation_filenode('sameface_templates')"
            before = connection.execute(where).fetchone()
            connection.execute("VACUUM FULL sameface_templates")
            # For a role that may not vacuum, the server only warns.
            if connection.execute(where).fetchone() == before:
                raise GalleryError("This role may not rewrite sameface_templates. Connect as its owner.")

    def close(self) -> None:
        self._pool.close()

    def _check(self, connection: Connection) -> None:
        try:
            ConnectionPool.check_connection(connection)
        except psycopg.Error:
            # After a restart all are dead, and the pool would pause for longer and longer between them.
            self._pool.check()
            raise

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            raise GalleryError(f"The {self.name} cannot be used: {str(error).splitlines()[0]}") from error


def _parsed(url: str) -> dict[str, Any]:
    """Errors would repeat a password: the library's own, and later ones if part of it was taken for a host or name."""
    malformed = GalleryError(
        "The gallery's URL is malformed, or has an unknown parameter. In a password, write / as %2F and @ as %40."
    )
    try:
        parts = psycopg.conninfo.conninfo_to_dict(url)
    except psycopg.Error:
        raise malformed from None
    if "@" in f"{parts.get('dbname')}{parts.get('host')}" or str(parts.get("port", "")).strip("0123456789,"):
        raise malformed
    return parts


def _has_gallery(connection: Connection) -> bool:
    # Not `to_regclass`, which within a transaction can repeat an earlier answer.
    tables = "SELECT 1 FROM pg_class WHERE relname = 'sameface_gallery' AND pg_table_is_visible(oid)"
    return connection.execute(tables).fetchone() is not None


def _set_up(connection: Connection) -> None:
    with connection.transaction():
        connection.execute(_WRITE_LOCK)
        if _has_gallery(connection):  # another process got there first
            return
        for statement in ("CREATE EXTENSION IF NOT EXISTS vector", *schema("BIGSERIAL PRIMARY KEY", "vector")):
            connection.execute(statement)
        # The planner's statistics would keep samples of names and embeddings past `forget`.
        for column in ("name", "embedding"):
            connection.execute(f"ALTER TABLE sameface_templates ALTER {column} SET STATISTICS 0")


def _configure(connection: Connection) -> None:
    register_vector(connection)
    connection.adapters.register_loader("vector", ByteaBinaryLoader)  # `unpack` converts a page at once
    connection.execute(_SETTINGS)
