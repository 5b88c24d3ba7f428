"""Enrol, verify, identify and forget, by the verifier's rules."""

import functools
import os
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeAlias

import numpy as np

from sameface.errors import EnrolmentError, GalleryError, PhotoError, SamefaceError, SettingError, UnknownPersonError
from sameface.gallery.enrolment import belonging
from sameface.gallery.exchange import export_rows, import_rows
from sameface.gallery.index import Index
from sameface.gallery.names import checked_name
from sameface.gallery.store import Page, Rows, Store
from sameface.images import Source, is_one_photo
from sameface.parallel import ordered_map
from sameface.types import Bools, Identification, Template, Verdict
from sameface.verifier import Verifier

Probe: TypeAlias = "Source | Template | PhotoError"


@dataclass(frozen=True, slots=True)
class Enrolment:
    name: str
    added: int
    total: int  # the person's templates now
    refused: dict[int, str]  # position among the photos -> reason


class Gallery:
    """People's templates in a SQLite file, or in PostgreSQL given a `postgresql://` URL. Safe to share between threads.

    Wherever a method takes a photo, it also takes what `Verifier.templates` yielded for one.
    """

    def __init__(
        self, location: str | os.PathLike[str], verifier: Verifier | None = None, *, create: bool = True
    ) -> None:
        self._store = Store(location, create=create)
        self._searching = threading.Lock()
        if verifier:
            self.verifier = verifier
            try:
                with self._store.rows() as rows:
                    self._check_model(rows)
            except SamefaceError:
                self.close()
                raise

    @functools.cached_property
    def verifier(self) -> Verifier:
        return Verifier()

    @functools.cached_property
    def _index(self) -> Index:
        return Index(self.verifier.embedder)

    def enroll(
        self, name: str, photos: "Probe | Iterable[Probe]", *, force: bool = False, partial: bool = False
    ) -> Enrolment:
        """Add photos to a new or known person. If one is refused nothing is stored, unless `partial`.

        `force` takes photos that do not match the person's others, but never an unusable one.
        """
        name = checked_name(name)
        offered = list(ordered_map(self._template, [photos] if is_one_photo(photos) else photos))  # type: ignore[arg-type]
        if not offered:
            raise SettingError("Enrolment needs at least one photo.")
        usable = {i: t for i, t in enumerate(offered) if isinstance(t, Template) and not t.flaw}
        refused = {i: str(t.flaw if isinstance(t, Template) else t) for i, t in enumerate(offered) if i not in usable}
        with self._store.rows(write=True) as rows:
            self._check_model(rows)
            known = rows.of(name)
            if usable and not force:
                for position, belongs in zip(list(usable), self._belong(known, list(usable.values())), strict=True):
                    if not belongs:
                        refused[position] = "It does not match the person's other photos. Force it if you are sure."
                        del usable[position]
            if refused and not (partial and usable):
                raise EnrolmentError(name, dict(sorted(refused.items())))
            stored = {raw.tobytes() for raw in known.raw} if known else set()
            fresh = {key: t for t in usable.values() if (key := t.raw.tobytes()) not in stored}
            rows.bind(self.verifier.embedder.id, self.verifier.embedder.name)
            rows.add((name, template.face.covering.code, template.raw) for template in fresh.values())
        return Enrolment(name, len(fresh), len(fresh) + len(stored), dict(sorted(refused.items())))

    def verify(self, photo: Probe, name: str, *, fmr: float | None = None) -> Verdict:
        """Whether the photo shows this person. The rate holds however many photos they enrolled."""
        name, probe = checked_name(name), self._template(photo)
        with self._store.rows() as rows:
            self._check_model(rows)
            if (known := rows.of(name)) is None:
                raise UnknownPersonError(f"Nobody is enrolled as {name!r}.")
        thresholds, rate, undecidable = self.verifier.rule(fmr, len(known.ids))
        model = self.verifier.embedder.name
        if not isinstance(probe, Template):
            return Verdict(model, fmr=rate, reason=str(probe), faces=(None,))
        scores = (self.verifier.embedder.normalise(known.raw, known.covering) @ probe.embedding).clip(-1, 1)
        limits = None if thresholds is None else thresholds[probe.face.covering.code, known.covering]
        best = int((scores if limits is None else scores - limits).argmax())
        threshold = None if limits is None else float(limits[best])
        return Verdict(model, float(scores[best]), threshold, rate, probe.flaw or undecidable, (probe.face,))

    def identify(self, photo: Probe, *, fmr: float | None = None) -> Identification:
        """Who this is. The rate is the chance that a stranger gets any name, whatever the gallery's size."""
        probe, model = self._template(photo), self.verifier.embedder.name
        with self._searching, self._store.rows() as rows:
            self._check_model(rows)
            self._index.catch_up(rows)
            thresholds, rate, undecidable = self.verifier.rule(fmr, len(self._index))
            if not isinstance(probe, Template):
                return Identification(model, fmr=rate, reason=str(probe), faces=(None,))
            reason = probe.flaw or undecidable or (None if len(self._index) else "The gallery is empty.")
            if reason or thresholds is None:
                return Identification(model, fmr=rate, reason=reason, faces=(probe.face,))
            best, ambiguous = self._index.search(rows, probe.embedding, thresholds[probe.face.covering.code])
        name = best.name if best.margin >= 0 and not ambiguous else None
        reason = "The face matches more than one enrolled person." if ambiguous else None
        return Identification(model, min(best.score, 1.0), best.threshold, rate, reason, (probe.face,), name)

    def forget(self, name: str) -> int:
        """Erase the person's templates and name from the storage. Returns how many templates there were."""
        name = checked_name(name)
        with self._store.rows(write=True) as rows:
            removed = rows.remove(name)
        try:
            # Also for an unknown name, so that repeating an interrupted call finishes its work.
            self._store.database.scrub()
        except GalleryError as error:
            raise GalleryError(
                f"{name!r} is no longer enrolled, but traces may remain. Forget them again. {error}"
            ) from error
        if not removed:
            raise UnknownPersonError(f"Nobody is enrolled as {name!r}.")
        return removed

    def people(self) -> dict[str, int]:
        """Each name with its number of templates."""
        with self._store.rows() as rows:
            return rows.people()

    def export(self, path: str | os.PathLike[str]) -> int:
        with self._store.rows() as rows:
            return export_rows(rows, Path(path))

    def import_(self, path: str | os.PathLike[str]) -> int:
        with self._store.rows(write=True) as rows:
            return import_rows(rows, Path(path))

    def close(self) -> None:
        self._store.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _template(self, photo: Probe) -> Template | PhotoError:
        if isinstance(photo, Template):
            return self.verifier.adopt(photo)
        return photo if isinstance(photo, PhotoError) else self.verifier.try_template(photo)

    def _check_model(self, rows: Rows) -> None:
        if (state := rows.state()).model_id:
            way_out = f"Use {state.model_name} with --model, or enrol the photos in a new gallery."
            self.verifier.check_model(state.model_id, "The gallery", way_out)

    def _belong(self, known: Page | None, templates: list[Template]) -> Bools:
        raw, covering = np.array([t.raw for t in templates]), np.array([t.face.covering.code for t in templates])
        if known:
            raw, covering = np.concatenate([known.raw, raw]), np.concatenate([known.covering, covering])
        if len(raw) == 1:
            return np.ones(1, bool)
        thresholds, _, undecidable = self.verifier.rule(comparisons=len(raw) - 1)
        if thresholds is None:
            raise SettingError(f"The photos cannot be checked against each other. {undecidable}")
        embeddings = self.verifier.embedder.normalise(raw, covering)
        return belonging(embeddings @ embeddings.T >= thresholds[covering][:, covering], len(raw) - len(templates))
