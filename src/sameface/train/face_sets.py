"""Training faces: aligned once and cached, or read in place from RecordIO."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sameface import geometry
from sameface.datasets.people import Sample, read_sets
from sameface.datasets.protocol import codes
from sameface.datasets.recordio import Records
from sameface.errors import DataError, ImageError, PhotoError
from sameface.files import cache_folder, replacing
from sameface.finder import FaceFinder
from sameface.geometry import CROP_SIDE
from sameface.images import Photo
from sameface.observe import Observer, Shot, content_digest
from sameface.parallel import ordered_map, tracked
from sameface.remembered import code_digest
from sameface.train.recipe import Job
from sameface.types import Covering, Floats, Ints, Pixels

log = logging.getLogger("sameface")
_ALIGNED = np.dtype(
    [("crop", np.uint8, (CROP_SIDE, CROP_SIDE, 3)), ("landmarks", np.float32, (5, 2)), ("covering", np.int8)]
)
_FAILED = -1


@dataclass(frozen=True)
class FaceSet:
    """One data set. Its people are its own, since two sets may number theirs alike."""

    people: Sequence[str]  # of each face
    covering: Ints
    read: Callable[[int], tuple[Pixels, Floats]]  # the aligned crop, and its landmarks
    sample: Callable[[int], Sample]
    digest: str


class MergedFaces:
    def __init__(self, job: Job) -> None:
        self.sets = list(_open_sets(job))
        sizes = [len(part.people) for part in self.sets]
        self._starts = np.cumsum([0, *sizes])
        self.set_of = np.repeat(np.arange(len(sizes)), sizes)
        self.names = [name for part in self.sets for name in part.people]
        self.person = codes(zip(self.set_of.tolist(), self.names, strict=True))
        self.covering = np.concatenate([part.covering for part in self.sets])
        self.digest = hashlib.sha256("".join(part.digest for part in self.sets).encode()).hexdigest()

    def read(self, index: int) -> tuple[Pixels, Floats]:
        number = int(self.set_of[index])
        return self.sets[number].read(index - self._starts[number])

    def sample(self, index: int) -> Sample:
        number = int(self.set_of[index])
        return self.sets[number].sample(index - self._starts[number])


def _open_sets(job: Job) -> Iterator[FaceSet]:
    observer = Observer(FaceFinder.load(job.detector), progress=job.progress)
    for root in job.data:
        records = root / "train.rec" if root.is_dir() else root.with_suffix(".rec")
        if records.is_file():
            yield _from_records(Records(records), job)
        else:
            yield from (_from_photos(samples, observer) for samples in read_sets(root).values())


def _from_photos(samples: list[Sample], observer: Observer) -> FaceSet:
    contents = hashlib.sha256(json.dumps([sample.person for sample in samples]).encode())
    for digest in ordered_map(content_digest, (Shot(sample.source) for sample in samples)):
        contents.update(digest)
    key = hashlib.sha256(f"{contents.hexdigest()} {observer.finder.id} {code_digest()}".encode()).hexdigest()
    path = cache_folder("aligned") / f"{key[:32]}.npy"

    def align(sample: Sample) -> tuple[Pixels | int, Floats | int, int]:
        try:
            face, crop = observer.crop(Shot(sample.source))
        except PhotoError as error:
            log.warning("Skipped %s: %s", sample.name, error)
            return 0, 0, _FAILED
        return crop, geometry.transform(face.landmarks, geometry.fit_similarity(face.landmarks)), face.covering.code

    if not path.exists():
        with replacing(path, private=True) as scratch, scratch.open("wb") as file:
            header = {"descr": _ALIGNED.descr, "fortran_order": False, "shape": (len(samples),)}
            np.lib.format.write_array_header_1_0(file, header)
            for row in tracked(ordered_map(align, samples), "Aligning", len(samples), observer.progress):
                file.write(np.array(row, _ALIGNED).tobytes())
    rows = np.load(path, mmap_mode="r")
    kept = np.flatnonzero(rows["covering"] != _FAILED)
    if len(kept) < len(samples):
        log.warning("%d of %d photos have no usable face and are left out.", len(samples) - len(kept), len(samples))
    return FaceSet(
        [samples[index].person for index in kept],
        np.array(rows["covering"][kept]),
        lambda index: (np.array(rows["crop"][kept[index]]), np.array(rows["landmarks"][kept[index]])),
        lambda index: samples[kept[index]],
        contents.hexdigest(),
    )


def _from_records(records: Records, job: Job) -> FaceSet:
    """Such sets are aligned and bare. They are too large to decode ahead, so `read` may raise `ImageError`."""
    offsets, people = [], []
    for offset, person in tracked(records.people(), "Indexing", len(records.offsets), job.progress):
        if isinstance(person, DataError):
            log.warning("Skipped: %s", person)
        else:
            offsets.append(offset)
            people.append(str(person))

    def sample(index: int) -> Sample:
        return Sample(records.read(offsets[index])[1], f"{records.path.name} at byte {offsets[index]}", people[index])

    def read(index: int) -> tuple[Pixels, Floats]:
        record = sample(index)
        try:
            pixels = Photo(record.source).view()[0]
        except ImageError as error:
            raise ImageError(f"{record.name}: {error}") from error
        return geometry.resize(pixels, CROP_SIDE, CROP_SIDE), geometry.TEMPLATE

    digest = hashlib.sha256(np.array(offsets).tobytes() + " ".join(people).encode()).hexdigest()
    return FaceSet(people, np.full(len(people), Covering.NONE.code), read, sample, digest)
