"""RetinaFace, from WIDER FACE's `label.txt` or from scenes composed of folders of faces. Deng et al. 2019."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from sameface.datasets.people import is_held_out
from sameface.datasets.wider import read_wider
from sameface.errors import DataError, ImageError, SettingError
from sameface.metrics.detection import average_precision
from sameface.models.cards import Channels
from sameface.models.detectors import decode_retinaface, merge_overlaps, retinaface_anchors
from sameface.train.detector_export import export_retinaface, load_retinaface, retinaface_preprocessing
from sameface.train.losses.multibox import encode_targets, multibox_loss
from sameface.train.networks.retinaface import Body, RetinaFace
from sameface.train.recipe import Batch, Job, Recipe
from sameface.train.scenes import Picture, compose_scene, crop_scene
from sameface.train.settings import Amount, Settings, Size
from sameface.train.teacher import label_faces
from sameface.train.weights import to_tensor
from sameface.types import Ints

log = logging.getLogger("sameface")
_VALIDATION_SCENES = 150


class RetinaFaceSettings(Settings, frozen=True):
    batch_size: Size = 8
    learning_rate: Amount = 5e-4
    body: Body = "mobilenet"  # when there is no --init
    side: Size = 320
    channels: Channels = "BGR"


class RetinaFaceRecipe(Recipe[RetinaFaceSettings]):
    settings_type = RetinaFaceSettings

    def __init__(self, settings: RetinaFaceSettings, job: Job) -> None:
        super().__init__(settings, job)
        if settings.side % 32 or settings.side < 128:
            raise SettingError(f"side must be a multiple of 32 from 128 up, not {settings.side}.")
        self.network = self._detector = load_retinaface(Path(job.init)) if job.init else RetinaFace(settings.body)
        self._preprocessing = retinaface_preprocessing(settings.channels)
        lists = [path / "label.txt" if path.is_dir() else path for path in job.data]
        self._draw: Callable[[np.random.Generator], Picture]
        if all(path.is_file() for path in lists):
            scenes = [scene for path in lists for scene in read_wider(path)]
            seen, unseen = self._split([scene.path.name for scene in scenes])
            self._draw = lambda rng: crop_scene(scenes[rng.choice(seen)], settings.side, rng)
            held_out = [
                _readable(partial(crop_scene, scenes[i], settings.side, None)) for i in unseen[:_VALIDATION_SCENES]
            ]
            self._validation = [picture for picture in held_out if picture]
        else:
            faces = label_faces(job)
            training, others = ([faces[i] for i in side] for side in self._split([face.person for face in faces]))
            self._draw = lambda rng: compose_scene(training, settings.side, rng)
            self._validation = [
                compose_scene(others, settings.side, np.random.default_rng(n)) for n in range(_VALIDATION_SCENES)
            ]

    def choose(self, step: int, rng: np.random.Generator) -> Ints:
        return rng.integers(2**62, size=self.settings.batch_size)  # a seed for each scene

    def load(self, chosen: Ints, rng: np.random.Generator) -> dict[str, np.ndarray]:
        pictures, anchors = [], retinaface_anchors(self.settings.side)
        for scene_rng in map(np.random.default_rng, chosen):
            attempts = (_readable(partial(self._draw, scene_rng)) for _ in range(100))
            if (picture := next(filter(None, attempts), None)) is None:
                raise DataError("Nearly all of the training images are missing or damaged.")
            pictures.append(picture)
        targets = [encode_targets(anchors, picture.boxes, picture.landmarks) for picture in pictures]
        return {"pixels": np.stack([picture.pixels for picture in pictures]), "targets": np.stack(targets)}

    def losses(self, network: nn.Module, batch: Batch, step: int) -> dict[str, Tensor]:
        boxes, classes, landmarks = network(to_tensor(batch["pixels"], self._preprocessing))
        return multibox_loss(boxes, classes, landmarks, batch["targets"])

    def validate(self) -> dict[str, float]:
        found = []
        for picture in self._validation:
            outputs = self.network(
                to_tensor(torch.tensor(picture.pixels[None], device=self.device), self._preprocessing)
            )
            found.append(
                merge_overlaps(
                    decode_retinaface([output.cpu().numpy() for output in outputs], self.settings.side, 0.02)
                )
            )
        precision = average_precision(
            [p.boxes for p in self._validation], [f.boxes for f in found], [f.scores for f in found]
        )
        return {"one_minus_ap": 1 - precision, "ap": precision}

    def export(self) -> None:
        export_retinaface(self._detector, self.settings.channels, self.job.out)

    def _split(self, names: Sequence[str]) -> tuple[Ints, Ints]:
        self.fingerprint = hashlib.sha256(repr(names).encode()).hexdigest()
        unseen = np.array([is_held_out(name, self.settings.held_out) for name in names])
        if unseen.all() or not unseen.any():
            raise DataError("The data is too small to keep some for validation. Add more, or change held_out.")
        return np.flatnonzero(~unseen), np.flatnonzero(unseen)


def _readable(make: Callable[[], Picture]) -> Picture | None:
    try:
        return make()
    except ImageError as error:
        log.warning("Skipped %s", error)
        return None
