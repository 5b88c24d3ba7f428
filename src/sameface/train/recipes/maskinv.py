"""MaskInv: a student that sees the masked face learns a frozen teacher's view of the clean one. Huber et al. 2021."""

import torch
from torch import Tensor, nn

from sameface.errors import SettingError
from sameface.train.backbones import load_backbone
from sameface.train.losses.margins import elasticface
from sameface.train.losses.masked import distillation_loss
from sameface.train.recipe import Batch, Job
from sameface.train.recognition import RecognitionRecipe, RecognitionSettings
from sameface.train.settings import Amount, Share
from sameface.train.weights import to_tensor


class MaskInvSettings(RecognitionSettings, frozen=True):
    teacher: str | None = None  # by default, the network that training starts from
    low_guidance: Amount = 100.0
    high_guidance: Amount = 3000.0
    high_from: Share = 0.0  # of the run; 1 keeps the guidance low throughout


class MaskInvRecipe(RecognitionRecipe[MaskInvSettings]):
    settings_type = MaskInvSettings

    def __init__(self, settings: MaskInvSettings, job: Job) -> None:
        super().__init__(settings, job)
        teacher = load_backbone(settings.teacher or job.init or "sface").backbone
        self._teacher = teacher.eval().requires_grad_(False).to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        means = self.class_means()
        if (width := self._teach(torch.zeros(1, 112, 112, 3, device=self.device)).shape[1]) != means.shape[1]:
            raise SettingError(
                f"The teacher gives {width} values and the student {means.shape[1]}. Set another teacher."
            )
        self.add_head(means)

    def losses(self, network: nn.Module, batch: Batch, step: int) -> dict[str, Tensor]:
        settings, student = self.settings, network(self.inputs(batch["covered"])).float()
        weight = settings.high_guidance if step >= settings.high_from * settings.steps else settings.low_guidance
        return {
            "elasticface": self.classify(student, batch, elasticface).loss,
            "distillation": weight * distillation_loss(student, self._teach(batch["clean"])),
        }

    def _teach(self, pixels: Tensor) -> Tensor:
        embeddings: Tensor = self._teacher(to_tensor(pixels, self._teacher.preprocessing))
        return embeddings.float()
