"""The gallery's rows, written once for both databases."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sameface.errors import GalleryError, MissingExtraError
from sameface.gallery.database import FORMAT, Database, Session
from sameface.gallery.sqlite import SqliteDatabase
from sameface.types import Floats, Ints

_PAGE = 16_384


class Entries(NamedTuple):
    ids: Ints
    names: tuple[str, ...]
    covering: Ints
    raw: Floats


class State(NamedTuple):
    model_id: str | None  # None until the first enrolment
    model_name: str | None
    removals: int
    last_id: int


class Rows:
    """The queries, within one transaction."""

    def __init__(self, database: Database, session: Session) -> None:
        self._database, self._session = database, session

    def state(self) -> State:
        newest = "(SELECT coalesce(max(id), 0) FROM sameface_templates)"
        row = self._session.execute(
            f"SELECT format, model_id, model_name, removals, {newest} FROM sameface_gallery"
        ).fetchone()
        if row is None or row[0] != FORMAT:
            raise GalleryError(
                f"The gallery {self._database.name} is damaged or from a newer sameface. Upgrade sameface."
            )
        return State(*row[1:])

    def bind(self, model_id: str, model_name: str) -> None:
        self._session.execute(
            "UPDATE sameface_gallery SET model_id = ?, model_name = ? WHERE model_id IS NULL", (model_id, model_name)
        )

    def people(self) -> dict[str, int]:
        return dict(sorted(self._session.execute("SELECT name, count(*) FROM sameface_templates GROUP BY name")))

    def of(self, name: str) -> Entries | None:
        return self._select("name = ? ORDER BY id", name)

    def after(self, last_id: int) -> Iterator[Entries]:
        while page := self._select(f"id > ? ORDER BY id LIMIT {_PAGE}", last_id):
            yield page
            last_id = int(page.ids[-1])

    def ids(self) -> Ints:
        return np.fromiter((row[0] for row in self._session.execute("SELECT id FROM sameface_templates")), np.int64)

    def name_of(self, template_id: int) -> str:
        return str(
            self._session.execute("SELECT name FROM sameface_templates WHERE id = ?", (template_id,)).fetchone()[0]
        )

    def add(self, templates: Iterable[tuple[str, int, Floats]]) -> None:
        rows = ((name, covering, self._database.pack(raw)) for name, covering, raw in templates)
        self._session.executemany("INSERT INTO sameface_templates (name, covering, embedding) VALUES (?, ?, ?)", rows)

    def remove(self, name: str) -> int:
        self._session.execute("UPDATE sameface_gallery SET removals = removals + 1")
        return int(self._session.execute("DELETE FROM sameface_templates WHERE name = ?", (name,)).rowcount)

    def _select(self, condition: str, value: object) -> Entries | None:
        sql = f"SELECT id, name, covering, embedding FROM sameface_templates WHERE {condition}"
        if not (rows := self._session.execute(sql, (value,)).fetchall()):
            return None
        ids, names, covering, stored = zip(*rows, strict=True)
        return Entries(np.array(ids), names, np.array(covering), self._database.unpack(stored))


class Store:
    def __init__(self, location: str | os.PathLike[str], *, create: bool) -> None:
        self.database: Database
        if str(location).startswith(("postgresql://", "postgres://")):
            try:
                from sameface.gallery.postgres import PostgresDatabase
            except ModuleNotFoundError as error:
                raise MissingExtraError("postgres", error.name) from error
            self.database = PostgresDatabase(str(location), create=create)
        elif "://" in str(location):
            raise GalleryError("A gallery is a file's path or a postgresql:// URL.")
        else:
            self.database = SqliteDatabase(Path(location), create=create)

    @contextmanager
    def rows(self, *, write: bool = False) -> Iterator[Rows]:
        with self.database.transaction(write=write) as session:
            rows = Rows(self.database, session)
            rows.state()
            yield rows
