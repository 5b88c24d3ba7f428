"""The people whom a recogniser does not train on. They validate it, and then calibrate it."""

import logging
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from sameface.calibrate.run import calibrate_people
from sameface.datasets.people import read_sets
from sameface.embedder import Embedder
from sameface.errors import DataError, ImageError
from sameface.finder import FaceFinder
from sameface.metrics import Roc
from sameface.observe import Observer
from sameface.train.face_sets import MergedFaces
from sameface.train.recipe import Job
from sameface.types import Covering, Ints, Pixels, unit

log = logging.getLogger("sameface")
_VALIDATION_PHOTOS, _CALIBRATION_PHOTOS = 200, 12_000
_PHOTOS_EACH = 12


class HeldOut:
    def __init__(self, faces: MergedFaces, photos: Ints, views: Callable[[int], tuple[Pixels, Pixels, bool]]) -> None:
        """`views` gives a photo's clean crop, a covered copy, and whether that copy is masked."""
        self._faces, self._photos = faces, photos
        bare = photos[faces.covering[photos] == Covering.NONE.code]
        person = faces.person[bare]
        # Those with several photos come first, since only they give genuine pairs.
        by_person = sorted((bare[person == p][:_PHOTOS_EACH] for p in np.unique(person)[:5000]), key=len, reverse=True)
        seen, people = [], []
        for index in np.concatenate([bare[:0], *by_person])[:_VALIDATION_PHOTOS]:
            try:
                seen.append(views(index))
                people.append(faces.person[index])
            except ImageError as error:
                log.warning("Skipped %s", error)
        if not 2 <= len(set(people)) < len(people):
            raise DataError(
                "The data is too small: validation needs two people, one of them with several photos. "
                "Add people, or raise the held_out setting."
            )
        self.clean, self._covered, self._masked = (torch.from_numpy(np.stack(part)) for part in zip(*seen, strict=True))
        self._same = np.equal.outer(people, people)

    def validate(self, embed: Callable[[Tensor, Tensor], Tensor]) -> dict[str, float]:
        """`embed` takes crops, and which of them are masked."""
        bare = unit(embed(self.clean, torch.zeros_like(self._masked)).cpu().numpy())
        covered = unit(embed(self._covered, self._masked).cpu().numpy())
        genuine = self._same & ~np.eye(len(bare), dtype=bool)
        both_bare, one_masked = (Roc.of(s[genuine], s[~self._same]) for s in (bare @ bare.T, bare @ covered.T))
        return {
            "masked_fmr100": one_masked.fnmr_at(0.01),
            "masked_eer": one_masked.eer(),
            "bare_eer": both_bare.eer(),
            "masked_separation": one_masked.separation(),
            "masked_to_bare_cosine": float(np.vecdot(bare, covered).mean()),
        }

    def calibrate(self, job: Job) -> None:
        """Training pushes its own people apart, so thresholds measured on them would be too loose."""
        faces, photos = self._faces, self._photos[:_CALIBRATION_PHOTOS]
        sets = {
            f"held out {number}": [faces.sample(index) for index in photos[faces.set_of[photos] == number]]
            for number in range(len(faces.sets))
        }
        sets |= {str(path): samples for root in job.calibrate_on for path, samples in read_sets(root).items()}
        observer = Observer(FaceFinder.load(job.detector), progress=job.progress)
        try:
            calibrate_people(sets, job.out, Embedder.load(job.out), observer, held_out=0)
        except DataError as error:
            log.warning("%s The model gives scores but no verdict until you run `sameface calibrate`.", error)
