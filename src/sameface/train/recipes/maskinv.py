"""MaskInv: a student that sees the masked face learns a frozen teacher's view of the clean one. Huber et al. 2021."""

import numpy as np
import torch
from torch import Tensor, nn

from sameface.errors import SettingError
from sameface.geometry import CROP_SIDE
from sameface.parallel import tracked
from sameface.train.backbones import load_backbone
from sameface.train.losses.margins import elasticface
from sameface.train.losses.masked import distillation_loss
from sameface.train.recipe import Batch, Job
from sameface.train.recognition import RecognitionRecipe, RecognitionSettings
from sameface.train.settings import Amount, Count, Share
from sameface.train.weights import to_tensor


class MaskInvSettings(RecognitionSettings, frozen=True):
    steps: Count = 100  # on a few thousand photos, longer runs gained nothing
    teacher: str | None = None  # by default, the network that training starts from
    low_guidance: Amount = 100.0
    high_guidance: Amount = 3000.0
    high_from: Share = 0.0  # of the run; 1 keeps the guidance low throughout
    # Ours: the target is the teacher's mean over the photo and its mirror, computed once ahead. That suits small sets.
    mirrored_teacher: bool = False


class MaskInvRecipe(RecognitionRecipe[MaskInvSettings]):
    settings_type = MaskInvSettings

    def __init__(self, settings: MaskInvSettings, job: Job) -> None:
        super().__init__(settings, job)
        teacher = load_backbone(settings.teacher or job.init or "sface").backbone
        self._teacher = teacher.eval().requires_grad_(False).to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        means = self.class_means()
        if (width := self._teach(torch.zeros(1, CROP_SIDE, CROP_SIDE, 3, device=self.device)).shape[1]) != means.shape[
            1
        ]:
            raise SettingError(
                f"The teacher gives {width} values and the student {means.shape[1]}. Set another teacher."
            )
        self.add_head(means)
        self._targets = self._mirrored_targets() if settings.mirrored_teacher else None

    def losses(self, network: nn.Module, batch: Batch, step: int) -> dict[str, Tensor]:
        settings, student = self.settings, network(self.inputs(batch["covered"])).float()
        weight = settings.high_guidance if step >= settings.high_from * settings.steps else settings.low_guidance
        target = self._teach(batch["clean"]) if self._targets is None else self._targets[batch["photo"]]
        return {
            "elasticface": self.classify(student, batch, elasticface).loss,
            "distillation": weight * distillation_loss(student, target),
        }

    def _mirrored_targets(self) -> Tensor:
        targets, parts = [], np.array_split(np.arange(len(self.photos)), len(self.photos) // 16 + 1)
        for part in tracked(parts, "Teacher", len(parts), self.job.progress):
            clean = torch.from_numpy(self.load(part, np.random.default_rng(0))["clean"]).to(self.device)
            with self.precision():
                targets.append(self._teach(clean) + self._teach(clean.flip(2)))
        return torch.cat(targets)

    def _teach(self, pixels: Tensor) -> Tensor:
        embeddings: Tensor = self._teacher(to_tensor(pixels, self._teacher.preprocessing))
        return embeddings.float()
