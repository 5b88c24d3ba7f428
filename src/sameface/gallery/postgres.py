"""A gallery in PostgreSQL with pgvector, which several service replicas can share."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import psycopg
from pgvector import Vector
from pgvector.psycopg import register_vector
from psycopg_pool import ConnectionPool

from sameface.errors import GalleryError
from sameface.gallery.database import Session, schema
from sameface.types import Floats

_WRITE_LOCK = "SELECT pg_advisory_xact_lock(1396788549)"
_WAIT_SECONDS = 30


class _Session:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        return self._connection.execute(sql.replace("?", "%s"), parameters, binary=True)

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self._connection.cursor().executemany(sql.replace("?", "%s"), rows)


class PostgresDatabase:
    def __init__(self, url: str, *, create: bool) -> None:
        try:
            parts = psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.Error:
            # The library's message would repeat the password.
            raise GalleryError("The gallery's postgresql:// URL is malformed.") from None
        self.name = f"PostgreSQL database {parts.get('dbname', '')}".strip()
        options = {"connect_timeout": parts.get("connect_timeout", 10), "autocommit": True}
        with self._explained(), psycopg.connect(url, **options) as connection, connection.transaction():  # type: ignore[arg-type]
            connection.execute(_WRITE_LOCK)
            if connection.execute("SELECT to_regclass('sameface_gallery')").fetchone() == (None,):
                if not create:
                    raise GalleryError(f"There is no gallery in the {self.name}. Enrol somebody first.")
                for statement in ("CREATE EXTENSION IF NOT EXISTS vector", *schema("BIGSERIAL PRIMARY KEY", "vector")):
                    connection.execute(statement)
                # The planner's statistics would keep samples of names and embeddings past `forget`.
                for column in ("name", "embedding"):
                    connection.execute(f"ALTER TABLE sameface_templates ALTER {column} SET STATISTICS 0")
        self._pool = ConnectionPool(
            url,
            kwargs=options,
            min_size=1,
            max_size=8,
            open=True,
            configure=_configure,
            check=ConnectionPool.check_connection,
        )

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Session]:
        with self._explained(), self._pool.connection(_WAIT_SECONDS) as connection, connection.transaction():
            connection.execute(_WRITE_LOCK if write else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield _Session(connection)

    def pack(self, embedding: Floats) -> Any:
        return Vector(embedding)

    def unpack(self, stored: Sequence[Any]) -> Floats:
        return np.array([row.to_numpy() if isinstance(row, Vector) else row for row in stored], np.float32)

    def scrub(self) -> None:
        with self._explained(), self._pool.connection(_WAIT_SECONDS) as connection:
            connection.execute("VACUUM FULL sameface_templates")

    def close(self) -> None:
        self._pool.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            raise GalleryError(f"The {self.name} cannot be used: {str(error).splitlines()[0]}") from error


def _configure(connection: psycopg.Connection[Any]) -> None:
    register_vector(connection)
    connection.execute(f"SET lock_timeout = '{_WAIT_SECONDS}s'; SET synchronous_commit = on")
