"""What a training method provides. It owns data, forward pass and loss; the loop owns the rest."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn

from sameface.models.on_cpu import has_bfloat16
from sameface.parallel import Progress, silent
from sameface.train.settings import SettingsT
from sameface.types import Ints

Batch: TypeAlias = dict[str, Tensor]


@dataclass(frozen=True)
class Job:
    data: tuple[Path, ...]
    out: Path
    init: str | None = None
    calibrate_on: tuple[Path, ...] = ()  # people to calibrate on, besides those held out
    detector: str = "yunet"
    device: str = "cpu"
    progress: Progress = silent


class Recipe(ABC, Generic[SettingsT]):
    settings_type: type[SettingsT]
    network: nn.Module  # the same on every process

    def __init__(self, settings: SettingsT, job: Job) -> None:
        self.settings, self.job = settings, job
        self.device = torch.device(job.device)
        # What differs between processes or takes no gradient: class centres and samplers.
        self.local = nn.ModuleDict()
        self.fingerprint = ""  # of the data, so that a checkpoint never resumes on other photos

    def precision(self) -> torch.autocast:
        """bfloat16 where the hardware has it. Elsewhere a GPU uses float16 and a CPU stays in float32."""
        if self.device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
            return torch.autocast("cuda", torch.bfloat16 if native else torch.float16, self.settings.mixed_precision)
        return torch.autocast("cpu", torch.bfloat16, self.settings.mixed_precision and has_bfloat16())

    @abstractmethod
    def choose(self, step: int, rng: np.random.Generator) -> Ints:
        """Which examples make this batch. May read sampler state."""

    @abstractmethod
    def load(self, chosen: Ints, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Make the batch. Runs in a loader process, so it must not read anything that training changes."""

    @abstractmethod
    def losses(self, network: nn.Module, batch: Batch, step: int) -> dict[str, Tensor]:
        """Named terms, already weighted, whose sum is minimised."""

    @abstractmethod
    def validate(self) -> dict[str, float]:
        """Figures on held-out people. The first is an error, which the plateau schedule watches."""

    @abstractmethod
    def export(self) -> None:
        """Write the ONNX file and card to the job's folder."""
