"""What the store needs from a database."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from sameface.types import Floats


class Session(Protocol):
    """SQL takes `?` for its parameters."""

    def execute(self, sql: str, parameters: Sequence[Any] = ..., /) -> Any: ...


class Database(Protocol):
    name: str  # safe to show: it holds no password

    def transaction(self, *, write: bool = False) -> AbstractContextManager[Session]:
        """Reads see one snapshot. Writers take turns, and are durable once the block ends."""

    def insert(self, session: Any, templates: Iterable[tuple[str, int, Floats]]) -> None:
        """Add names with their coverings and embeddings, in one of this database's transactions."""

    def unpack(self, stored: Sequence[Any]) -> Floats: ...

    def scrub(self) -> None:
        """Rewrite the storage so that no copy of a deleted row is left in it, or raise `GalleryError`."""

    def close(self) -> None: ...


FORMAT = 1
NEW_ROWS = "sameface_templates (name, covering, embedding)"


def schema(identifier: str, vector: str) -> list[str]:
    """Ids only ever grow, so that a search index can catch up by reading the newest rows."""
    return [
        "CREATE TABLE sameface_gallery "
        "(format INTEGER NOT NULL, model_id TEXT, model_name TEXT, removals BIGINT NOT NULL)",
        f"INSERT INTO sameface_gallery VALUES ({FORMAT}, NULL, NULL, 0)",
        f"CREATE TABLE sameface_templates "
        f"(id {identifier}, name TEXT NOT NULL, covering SMALLINT NOT NULL, embedding {vector} NOT NULL)",
        "CREATE INDEX sameface_templates_name ON sameface_templates (name)",
    ]
