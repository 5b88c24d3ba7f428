"""The gallery's rows, written once for both databases."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sameface.errors import GalleryError, MissingExtraError
from sameface.gallery.database import FORMAT, Database, Session
from sameface.gallery.sqlite import SqliteDatabase
from sameface.types import Floats, Ints

_PAGE = 4096
# Another URL, or libpq's keyword form, would otherwise become a file with the password in its name.
_SERVER = re.compile(r"://|^\s*(host|hostaddr|port|dbname|user|password|service|sslmode)\s*=")


class Page(NamedTuple):
    ids: Ints
    covering: Ints
    raw: Floats
    names: Sequence[str]  # empty unless asked for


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

    def of(self, name: str) -> Page | None:
        return self._select("name = ? ORDER BY id", [name], named=False)

    def at(self, id: int) -> Page | None:
        return self._select("id = ?", [id], named=False)

    def after(self, last_id: int, *, named: bool = False) -> Iterator[Page]:
        while page := self._select(f"id > ? ORDER BY id LIMIT {_PAGE}", [last_id], named=named):
            yield page
            last_id = int(page.ids[-1])

    def with_ids(self, ids: Ints) -> Page:
        page = self._select(f"id IN ({', '.join('?' * len(ids))})", ids.tolist(), named=True)
        if page is None or len(page.ids) < len(ids):
            raise GalleryError(f"Another program has deleted rows from {self._database.name}. Open the gallery again.")
        return page

    def ids(self) -> Ints:
        return np.fromiter((row[0] for row in self._session.execute("SELECT id FROM sameface_templates")), np.int64)

    def add(self, templates: Iterable[tuple[str, int, Floats]]) -> None:
        self._database.insert(self._session, templates)

    def remove(self, name: str) -> int:
        self._session.execute("UPDATE sameface_gallery SET removals = removals + 1")
        return int(self._session.execute("DELETE FROM sameface_templates WHERE name = ?", (name,)).rowcount)

    def _select(self, condition: str, values: Sequence[object], *, named: bool) -> Page | None:
        sql = f"SELECT id, covering, embedding{', name' * named} FROM sameface_templates WHERE {condition}"
        if not (rows := self._session.execute(sql, values).fetchall()):
            return None
        ids, covering, stored, *names = zip(*rows, strict=True)
        return Page(np.array(ids), np.array(covering), self._database.unpack(stored), names[0] if named else ())


class Store:
    def __init__(self, location: str | os.PathLike[str], *, create: bool) -> None:
        self.database: Database
        if str(location).startswith(("postgresql://", "postgres://")):
            try:
                from sameface.gallery.postgres import PostgresDatabase
            except ModuleNotFoundError as error:
                raise MissingExtraError("postgres", error.name) from error
            self.database = PostgresDatabase(str(location), create=create)
        elif _SERVER.search(str(location)):
            raise GalleryError("A gallery is a file's path or a postgresql:// URL.")
        else:
            self.database = SqliteDatabase(Path(location), create=create)

    @contextmanager
    def rows(self, *, write: bool = False) -> Iterator[Rows]:
        with self.database.transaction(write=write) as session:
            rows = Rows(self.database, session)
            rows.state()
            yield rows
