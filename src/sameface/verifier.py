"""Joins the stages, and owns the rules for when there is a decision and at what threshold."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np

from sameface.embedder import Embedder
from sameface.errors import ModelMismatchError, PhotoError, SettingError
from sameface.finder import FaceFinder
from sameface.images import Photo, Source, is_one_photo
from sameface.models.aligner import Aligner
from sameface.models.cards import load_model
from sameface.models.detectors import Detector
from sameface.models.ensembles import find_ensemble
from sameface.models.store import fetch
from sameface.parallel import Item, Result, single_photo, staged_map
from sameface.quality import find_flaw
from sameface.types import COVERINGS, Covering, Face, FaceChoice, Floats, Pixels, Template, Verdict

DEFAULT_FMR = 1e-4
MAX_FMR = 0.1


@dataclass(frozen=True, slots=True)
class EmbeddingBatch:
    embeddings: Floats  # one unit float32 row for each photo that has a face
    indices: list[int]  # each row's position among the photos
    coverings: list[Covering]
    flaws: list[str | None]  # why a row cannot carry a decision
    failures: dict[int, str]  # position -> reason


class Verifier:
    """Says whether two photos show the same person. One instance can serve many threads.

    `model`, `detector` and `aligner` take a built-in name, a folder that holds a card, or an object
    of your own. `fmr` is the false-match rate to hold, by default 1e-4; `threshold` replaces it.
    `face` says what to do when a photo has several: refuse ("only"), or take the "largest" or "center".
    """

    def __init__(
        self,
        model: str | Path | Embedder = "sface",
        *,
        detector: str | Path | Detector = "yunet",
        aligner: str | Path | Aligner = "aligner",
        fmr: float | None = None,
        threshold: float | None = None,
        face: FaceChoice = "only",
        device: str = "cpu",
    ) -> None:
        if face not in get_args(FaceChoice):
            raise SettingError(f"face is one of {', '.join(get_args(FaceChoice))}, not {face!r}.")
        if threshold is not None and (fmr is not None or not -1 <= threshold <= 1):
            raise SettingError("Give either a false-match rate, or a threshold from -1 to 1.")
        if isinstance(model, str | Path) and isinstance(detector, str | Path) and not find_ensemble(model):
            # Together, so that one error names every file that could not be fetched.
            fetch([load_model(detector, "detector"), load_model(model, "recognizer")])
        self.embedder = model if isinstance(model, Embedder) else Embedder.load(model, device)
        self.finder = FaceFinder.load(detector, aligner, device)
        self.face: FaceChoice = face
        self.threshold = threshold
        self.fmr = None if threshold is not None else DEFAULT_FMR if fmr is None else fmr
        if fmr is not None:
            self._check_rate(fmr)

    def verify(self, a: Source, b: Source, *, fmr: float | None = None) -> Verdict:
        """A photo that cannot be used gives a verdict with a `reason`, not an exception."""
        return self.compare(*self.templates([a, b]), fmr=fmr)

    def compare(self, a: Template | PhotoError, b: Template | PhotoError, *, fmr: float | None = None) -> Verdict:
        if not all(isinstance(side, Template | PhotoError) for side in (a, b)):
            raise SettingError("`compare` takes two templates. For photos, use `verify`.")
        faces = tuple(side.face if isinstance(side, Template) else None for side in (a, b))
        problems = [
            f"{name} photo: {problem}"
            for name, side in (("First", a), ("Second", b))
            if (problem := side.flaw if isinstance(side, Template) else str(side))
        ]
        thresholds, rate, undecidable = self.rule(fmr)
        reason = " ".join(problems) or undecidable
        if not (isinstance(a, Template) and isinstance(b, Template)):
            return Verdict(self.embedder.name, fmr=rate, reason=reason, faces=faces)
        score = float(np.clip(self.adopt(a).embedding @ self.adopt(b).embedding, -1, 1))
        threshold = None if thresholds is None else float(thresholds[a.face.covering.code, b.face.covering.code])
        return Verdict(self.embedder.name, score, threshold, rate, reason, faces)

    def detect(self, photo: Source) -> list[Face]:
        """Every face, largest first."""
        return self.finder.every(Photo.of(photo))

    def template(self, photo: Source) -> Template:
        """Raises `PhotoError` when the photo cannot be read or has no single face."""
        with single_photo():
            return self._embed(self._crop(photo))

    def adopt(self, template: Template) -> Template:
        """The template under this verifier's calibration, which may not be the one that made it."""
        self.check_model(template.model_id, "The template")
        return self._template_of(template.raw, template.face, template.flaw)

    def try_template(self, photo: Source) -> Template | PhotoError:
        return _attempt(self.template, photo)

    def templates(self, photos: Iterable[Source]) -> Iterator[Template | PhotoError]:
        """In order, on all cores, in constant memory. A bad photo yields its error."""
        if is_one_photo(photos):
            raise SettingError("Expected several photos. Put a single one in a list.")
        crop, embed = partial(_attempt, self._crop), partial(_attempt, self._embed)
        return staged_map(crop, embed, photos, lambda photo: isinstance(photo, str | os.PathLike))

    def embed(self, photos: Iterable[Source]) -> EmbeddingBatch:
        rows, indices, coverings, flaws, failures = bytearray(), [], [], [], {}
        for index, result in enumerate(self.templates(photos)):
            if isinstance(result, Template):
                rows += result.embedding.tobytes()
                indices.append(index)
                coverings.append(result.face.covering)
                flaws.append(result.flaw)
            else:
                failures[index] = str(result)
        embeddings = np.frombuffer(rows, np.float32).reshape(len(indices), self.embedder.width)
        return EmbeddingBatch(embeddings, indices, coverings, flaws, failures)

    def rule(self, fmr: float | None = None, comparisons: int = 1) -> tuple[Floats | None, float | None, str | None]:
        """Thresholds by pair of coverings, the rate that they hold, and why there are none, if so.

        When a decision takes the best of several comparisons, each gets an equal share of the rate.
        """
        if fmr is None and self.threshold is not None:
            return np.full((len(COVERINGS),) * 2, self.threshold), None, None
        if fmr is not None:
            self._check_rate(fmr)
        rate = fmr or self.fmr or DEFAULT_FMR
        if (calibration := self.embedder.calibration) is None:
            return (
                None,
                rate,
                f"{self.embedder.name} has no measured threshold. Run `sameface calibrate`, or pass --threshold.",
            )
        try:
            calibration.check_supports(rate)
        except SettingError as error:  # only the default rate gets here
            return None, rate, str(error)
        return calibration.thresholds_at(rate / max(comparisons, 1)), rate, None

    def check_model(self, model_id: str, what: str, way_out: str = "") -> None:
        if model_id != self.embedder.id:
            raise ModelMismatchError(
                f"{what} comes from the recogniser {model_id}, but {self.embedder.name} is {self.embedder.id}, "
                f"so they cannot be compared. {way_out}".strip()
            )

    def _crop(self, photo: Source) -> tuple[Face, Pixels]:
        return self.finder.crop(Photo.of(photo), self.face)

    def _embed(self, found: tuple[Face, Pixels]) -> Template:
        face, crop = found
        return self._template_of(self.embedder.raw(crop), face, find_flaw(face, crop))

    def _template_of(self, raw: Floats, face: Face, flaw: str | None) -> Template:
        embedding = self.embedder.normalise(raw[None], np.array([face.covering.code]))[0]
        return Template(embedding, raw, face, self.embedder.id, flaw)

    def _check_rate(self, fmr: float) -> None:
        if not (math.isfinite(fmr) and 0 < fmr <= MAX_FMR):
            raise SettingError(f"The false-match rate must be above 0 and at most {MAX_FMR}, not {fmr}.")
        if self.embedder.calibration:
            self.embedder.calibration.check_supports(fmr)


def _attempt(step: Callable[[Item], Result], value: Item | PhotoError) -> Result | PhotoError:
    """The step's result, or the error of this or an earlier step."""
    if isinstance(value, PhotoError):
        return value
    try:
        return step(value)
    except PhotoError as error:
        return type(error)(str(error))  # without the traceback, which would keep the pixels alive
