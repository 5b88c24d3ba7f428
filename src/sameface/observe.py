"""Faces and raw embeddings for a whole data set, computed once and remembered by content."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sameface.embedder import Embedder, Member
from sameface.errors import PhotoError
from sameface.files import cache_folder
from sameface.finder import FaceFinder
from sameface.images import Photo, read_bytes
from sameface.models.on_cpu import has_bfloat16
from sameface.occlusion import cover, seeded
from sameface.parallel import Progress, silent, staged_map, tracked
from sameface.quality import find_flaw
from sameface.remembered import code_digest, remembering
from sameface.types import Bools, Face, Floats, Ints, Pixels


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


class _Task(NamedTuple):
    shot: Shot
    key: bytes
    known: dict[str, bytes]  # from the cache: "face", and each recogniser's output under its id
    missing: list[Member]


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
        return self.finder.crop(self.photo(shot), "center")

    def observe(self, shots: Sequence[Shot], embedders: Sequence[Embedder]) -> Observations:
        members = {member.id: member for embedder in embedders for member in embedder.members}
        raw = {key: np.zeros((len(shots), member.width), np.float32) for key, member in members.items()}
        settings = repr((self.finder.id, has_bfloat16(), code_digest())).encode()
        contents, records = hashlib.sha256(), []
        with remembering(cache_folder("observations") / "v1.sqlite" if self._cache else None) as cache:

            def look_up(shot: Shot) -> _Task:
                contents.update(content := content_digest(shot))
                key = hashlib.sha256(content + settings + repr(shot.kind and (shot.kind, self.seed)).encode()).digest()
                known = cache.parts(key) if content else {}
                return _Task(shot, key, known, [member for name, member in members.items() if name not in known])

            completed = staged_map(self._find, _recognise, map(look_up, shots))
            for index, (task, fresh) in enumerate(tracked(completed, "Embedding", len(shots), self.progress)):
                cache.add(task.key, fresh)
                parts = task.known | fresh
                records.append(json.loads(parts["face"]))
                for name in members:
                    raw[name][index] = np.frombuffer(parts[name], np.float32) if parts[name] else 0
        covering, failures, flaws = zip(*records, strict=True)
        return Observations(np.array(covering), list(failures), list(flaws), contents.hexdigest(), raw)

    def _find(self, task: _Task) -> tuple[_Task, dict[str, bytes], Pixels | None]:
        """The new part that describes the face, and its crop, if some recogniser has yet to see it."""
        if not task.missing:
            return task, {}, None
        try:
            face, crop = self.crop(task.shot)
        except PhotoError as error:
            if isinstance(error.__cause__, MemoryError):  # The machine's failure is not remembered as the photo's.
                raise MemoryError from error
            return task, {"face": json.dumps([0, str(error), None]).encode()}, None
        return task, {"face": json.dumps([face.covering.code, None, find_flaw(face, crop)]).encode()}, crop


def _recognise(found: tuple[_Task, dict[str, bytes], Pixels | None]) -> tuple[_Task, dict[str, bytes]]:
    """Adds a part for each recogniser, which is empty when it gives no embedding."""
    task, parts, crop = found
    for member in task.missing:
        try:
            parts[member.id] = b"" if crop is None else member.recognizer(crop).astype(np.float32).tobytes()
        except PhotoError:
            parts[member.id] = b""
    return task, parts


def _encoded(source: Path | bytes) -> bytes:
    return source if isinstance(source, bytes) else read_bytes(source)


def content_digest(shot: Shot) -> bytes:
    try:
        return hashlib.sha256(_encoded(shot.source)).digest()
    except PhotoError:
        return b""
