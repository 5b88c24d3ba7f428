"""The one training loop: precision, processes, logging, validation and checkpoints."""

import json
import time
from typing import Any

import msgspec
import torch
from torch import nn
from torch.utils.tensorboard import SummaryWriter

from sameface.errors import SettingError
from sameface.files import replacing, write_text
from sameface.train.batches import Batches
from sameface.train.distributed import gather_objects, rank, reduce, world_size
from sameface.train.recipe import Batch, Recipe
from sameface.train.schedule import make_optimizer, rate_at
from sameface.train.weights import read_tensors

CHECKPOINT_FORMAT = 1


class Trainer:
    def __init__(self, recipe: Recipe[Any]) -> None:
        self.recipe, self.settings = recipe, recipe.settings
        device = recipe.device
        recipe.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        recipe.local.to(device)
        self._network: nn.Module = recipe.network
        if world_size() > 1:
            self._network = nn.parallel.DistributedDataParallel(recipe.network, broadcast_buffers=False)
        if device.type == "cuda":
            torch.backends.cudnn.benchmark = True
            self._network = torch.compile(self._network, disable=not self.settings.compile)  # type: ignore[assignment]
        trained = [p for module in (recipe.network, recipe.local) for p in module.parameters() if p.requires_grad]
        self._optimizer = make_optimizer(self.settings, trained)
        self._precision = recipe.precision()
        self._scaler = torch.GradScaler(device.type, enabled=self._precision.fast_dtype == torch.float16)
        self._checkpoint = recipe.job.out / "checkpoint.pt"
        self.is_first_process = rank() == 0
        self.step = 0
        self.history: list[dict[str, float]] = []

    def run(self) -> None:
        """Train to the last step, from the checkpoint if there is one, then export."""
        batches = Batches(self.recipe, *self._resume())
        board = SummaryWriter(self.recipe.job.out / "tensorboard", purge_step=self.step + 1) if rank() == 0 else None
        if not self.history:
            self._validate(board)
        started = ready = time.perf_counter()
        waited, first_step = 0.0, self.step
        for batch in batches:
            waited += time.perf_counter() - ready
            losses = self.train_step(batch)
            last = self.step == self.settings.steps
            if last or self.step % 10 == 0:
                _log(board, "loss", {name: loss.item() for name, loss in losses.items()}, self.step)
            if last or self.step % self.settings.validate_every == 0:
                self._validate(board)
            if last or self.step % self.settings.checkpoint_every == 0:
                self._save(list(batches.pending))
            self.recipe.job.progress("Training", self.step, self.settings.steps)
            ready = time.perf_counter()
        self._network = self.recipe.network  # Its distributed wrapper holds the process group.
        if board:
            board.close()
            self._summarise(self.step - first_step, ready - started, waited)
            self.recipe.network.eval().cpu()
            self.recipe.export()

    def train_step(self, batch: Batch) -> dict[str, torch.Tensor]:
        torch.manual_seed(hash((self.settings.seed, self.step, rank())) % 2**63)
        errors = (next(iter(figures.values())) for figures in self.history)
        [group] = self._optimizer.param_groups
        group["lr"] = rate_at(self.settings, self.step, errors)
        self.recipe.network.train()
        with self._precision:
            losses = self.recipe.losses(self._network, batch, self.step)
        self._optimizer.zero_grad()
        self._scaler.scale(torch.stack(list(losses.values())).sum()).backward()  # type: ignore[no-untyped-call]
        self._scaler.unscale_(self._optimizer)
        if self.settings.clip_norm:
            nn.utils.clip_grad_norm_(self.recipe.network.parameters(), self.settings.clip_norm)
        self._scaler.step(self._optimizer)
        self._scaler.update()
        self.step += 1
        return losses

    def _validate(self, board: SummaryWriter | None) -> None:
        self.recipe.network.eval()
        with torch.no_grad(), self._precision:
            figures = gather_objects(self.recipe.validate())[0]
        _log(board, "validation", figures, self.step)
        self.history.append({**figures, "step": self.step})

    def _identity(self) -> dict[str, Any]:
        """What must be equal for a checkpoint to belong to this run."""
        job, recipe = self.recipe.job, type(self.recipe).__name__
        context = {"recipe": recipe, "data": self.recipe.fingerprint, "init": job.init, "processes": world_size()}
        return dict(json.loads(msgspec.json.encode(self.settings))) | context

    def _save(self, pending: list[torch.Tensor]) -> None:
        finite = torch.stack([p.isfinite().all() for p in self.recipe.network.parameters()]).all()
        if reduce(~finite + 0):
            raise SettingError(f"Training diverged by step {self.step}. Lower learning_rate and use a new --out.")
        own = {
            "buffers": dict(self.recipe.network.named_buffers()),
            "local": self.recipe.local.state_dict(),
            "optimizer": self._optimizer.state_dict(),
            "scaler": self._scaler.state_dict(),
            "pending": pending,
        }
        state = {
            "format": CHECKPOINT_FORMAT,
            "identity": self._identity(),
            "step": self.step,
            "history": self.history,
            "network": self.recipe.network.state_dict(),
            "processes": gather_objects(own),
        }
        if rank() == 0:
            with replacing(self._checkpoint, private=True) as scratch, scratch.open("wb") as file:
                torch.save(state, file)

    def _resume(self) -> tuple[int, list[torch.Tensor]]:
        if not self._checkpoint.exists():
            return 0, []
        state = read_tensors(self._checkpoint)
        if state.get("format") != CHECKPOINT_FORMAT:
            raise SettingError(f"{self._checkpoint} is not a checkpoint that this version can resume.")
        # A setting that the checkpoint predates is not a change.
        changed = [key for key, value in self._identity().items() if state["identity"].get(key, value) != value]
        if changed:
            raise SettingError(f"{self._checkpoint} is from a run with other {', '.join(changed)}. Use a new --out.")
        own = state["processes"][rank()]
        self.recipe.network.load_state_dict(state["network"])
        self.recipe.network.load_state_dict(own["buffers"], strict=False)
        self.recipe.local.load_state_dict(own["local"])
        self._optimizer.load_state_dict(own["optimizer"])
        self._scaler.load_state_dict(own["scaler"])
        self.step, self.history = state["step"], state["history"]
        return self.step, own["pending"]

    def _summarise(self, steps: int, seconds: float, waited: float) -> None:
        summary = {"settings": self._identity(), "validation": self.history}
        if steps:
            summary["speed"] = {"steps": steps, "seconds": seconds, "share_loading": waited / seconds}
        write_text(self.recipe.job.out / "training.json", json.dumps(summary, indent=2))


def _log(board: SummaryWriter | None, group: str, figures: dict[str, float], step: int) -> None:
    if board:
        for name, value in figures.items():
            board.add_scalar(f"{group}/{name}", value, step)
