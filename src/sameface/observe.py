"""Faces and raw embeddings for a whole data set, computed once and remembered by content."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sameface.embedder import Embedder, Member
from sameface.errors import DataError, PhotoError
from sameface.files import cache_folder
from sameface.finder import FaceFinder, aligned_crop
from sameface.images import Photo, read_bytes
from sameface.models.runtime import has_bfloat16
from sameface.occlusion import cover, seeded
from sameface.parallel import Progress, ordered_map, silent, tracked
from sameface.quality import find_flaw
from sameface.types import Bools, Face, Floats, Ints, Pixels

_CODE = ("finder.py", "geometry.py", "images.py", "observe.py", "quality.py", "occlusion/*.py", "models/[adgr]*.py")


class Shot(NamedTuple):
    """A photo, and the synthetic covering to draw on it before detection."""

    source: Path | bytes
    kind: str | None = None


@dataclass(frozen=True)
class Observations:
    covering: Ints
    failures: list[str | None]  # why there is no embedding
    flaws: list[str | None]
    digest: str  # of the photos' contents, in order
    _raw: dict[str, Floats]

    def raw(self, embedder: Embedder) -> Floats:
        """Zeros where there is no embedding."""
        return np.concatenate([self._raw[member.id] for member in embedder.members], axis=1)

    def embedded(self, embedder: Embedder) -> Bools:
        return np.all([self._raw[member.id].any(axis=1) for member in embedder.members], axis=0)  # type: ignore[no-any-return]

    def usable(self, embedder: Embedder) -> Bools:
        return np.where(self.embedded(embedder), [flaw is None for flaw in self.flaws], False)


class Observer:
    """Takes the most central face, as benchmarks do."""

    def __init__(self, finder: FaceFinder, seed: int = 0, *, cache: bool = True, progress: Progress = silent) -> None:
        self.finder, self.seed, self.progress = finder, seed, progress
        self._cache = cache and finder.id is not None

    def photo(self, shot: Shot) -> Photo:
        encoded = _encoded(shot.source)
        photo = Photo(encoded)
        if not shot.kind:
            return photo
        face = self.finder.one(photo, "center")
        pixels, scale = photo.view(200 / face.size)
        return Photo(cover(pixels, face.landmarks * scale, shot.kind, seeded(self.seed, encoded)))

    def crop(self, shot: Shot) -> tuple[Face, Pixels]:
        photo = self.photo(shot)
        face = self.finder.one(photo, "center")
        return face, aligned_crop(photo, face)

    def observe(self, shots: Sequence[Shot], embedders: Sequence[Embedder]) -> Observations:
        members = {member.id: member for embedder in embedders for member in embedder.members}
        raw = {key: np.zeros((len(shots), member.width), np.float32) for key, member in members.items()}
        settings = repr((self.finder.id, has_bfloat16(), code_digest())).encode()
        contents, records = hashlib.sha256(), []
        with _remembered(cache_folder("observations") / "v1.sqlite" if self._cache else None) as store:

            def lookups() -> Iterator[tuple[Shot, bytes, dict[str, bytes]]]:
                for shot in shots:
                    content = content_digest(shot)
                    contents.update(content)
                    key = hashlib.sha256(
                        content + settings + repr(shot.kind and (shot.kind, self.seed)).encode()
                    ).digest()
                    yield (
                        shot,
                        key,
                        dict(store.execute("SELECT part, value FROM seen WHERE key = ?", (key,))) if content else {},
                    )

            completed = ordered_map(lambda task: (task, self._complete(task[0], task[2], members)), lookups())
            unsaved = []
            try:
                for index, ((_, key, known), fresh) in enumerate(
                    tracked(completed, "Embedding", len(shots), self.progress)
                ):
                    parts = known | fresh
                    records.append(json.loads(parts["face"]))
                    for name in members:
                        raw[name][index] = np.frombuffer(parts[name], np.float32) if parts.get(name) else 0
                    unsaved += [(key, name, value) for name, value in fresh.items()]
                    if len(unsaved) >= 500:
                        _save(store, unsaved)
            finally:
                _save(store, unsaved)
        covering, failures, flaws = zip(*records, strict=True)
        return Observations(np.array(covering), list(failures), list(flaws), contents.hexdigest(), raw)

    def _complete(self, shot: Shot, known: dict[str, bytes], members: dict[str, Member]) -> dict[str, bytes]:
        """The parts that are not yet known: the face, and each recogniser's output."""
        missing = [member for name, member in members.items() if name not in known]
        if "face" in known and not missing:
            return {}
        parts = {member.id: b"" for member in missing}
        try:
            face, crop = self.crop(shot)
        except PhotoError as error:
            return parts | {"face": json.dumps([0, str(error), None]).encode()}
        for member in missing:
            try:
                parts[member.id] = member.recognizer(crop).astype(np.float32).tobytes()
            except PhotoError:
                continue
        return parts | {"face": json.dumps([face.covering.code, None, find_flaw(face, crop)]).encode()}


def _encoded(source: Path | bytes) -> bytes:
    return source if isinstance(source, bytes) else read_bytes(source)


def content_digest(shot: Shot) -> bytes:
    try:
        return hashlib.sha256(_encoded(shot.source)).digest()
    except PhotoError:
        return b""


def code_digest() -> str:
    """A change to any code that shapes an observation makes the old ones miss."""
    paths = [path for pattern in _CODE for path in sorted(Path(__file__).parent.glob(pattern))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


@contextmanager
def _remembered(path: Path | None) -> Iterator[sqlite3.Connection]:
    try:
        if path:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            path.touch(0o600)  # Embeddings are biometric data.
        with closing(sqlite3.connect(path or ":memory:", timeout=60)) as store:
            store.execute("CREATE TABLE IF NOT EXISTS seen (key BLOB, part TEXT, value BLOB, PRIMARY KEY (key, part))")
            yield store
    except (sqlite3.Error, PermissionError) as error:
        raise DataError(f"The cache {path} cannot be used ({error}). Delete it, or pass --no-cache.") from error


def _save(store: sqlite3.Connection, rows: list[tuple[bytes, str, bytes]]) -> None:
    with store:
        store.executemany("INSERT OR REPLACE INTO seen VALUES (?, ?, ?)", rows)
    rows.clear()
