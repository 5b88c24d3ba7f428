"""The stream of batches. Each is a function of the seed, the step and the sampler's state."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from sameface.parallel import cpu_count
from sameface.train.distributed import rank, world_size
from sameface.train.recipe import Batch, Recipe


class Batches(Dataset[Any]):
    def __init__(self, recipe: Recipe[Any], first_step: int, pending: list[Tensor]) -> None:
        self._recipe, self._first_step = recipe, first_step
        # Chosen for the loaders but not yet trained on. Checkpoints keep them, since the sampler has moved on.
        self.pending = deque(pending)

    def __iter__(self) -> Iterator[Batch]:
        device, workers = self._recipe.device, self._recipe.settings.workers
        on_gpu = device.type == "cuda"
        if workers is None:
            workers = min(8, max(cpu_count() // world_size() - 1, 1)) if on_gpu else 0
        loader = DataLoader(
            self, None, sampler=self._choices(), num_workers=workers, pin_memory=on_gpu, worker_init_fn=_one_thread
        )
        for batch in loader:
            self.pending.popleft()
            yield {name: tensor.to(device, non_blocking=True) for name, tensor in batch.items()}

    def __getitem__(self, choice: Any) -> dict[str, np.ndarray]:
        step, chosen = choice
        return self._recipe.load(chosen, self._rng(step, 1))

    def _choices(self) -> Iterator[Any]:
        restored = list(self.pending)
        for position, step in enumerate(range(self._first_step, self._recipe.settings.steps)):
            if position < len(restored):
                yield step, restored[position].numpy()
            else:
                chosen = self._recipe.choose(step, self._rng(step, 0))
                self.pending.append(torch.from_numpy(chosen))
                yield step, chosen

    def _rng(self, step: int, purpose: int) -> np.random.Generator:
        return np.random.default_rng([self._recipe.settings.seed, step, rank(), purpose])


def _one_thread(worker: int) -> None:
    cv2.setNumThreads(0)
