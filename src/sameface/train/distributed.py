"""Several processes under torchrun. With one process, every function here is the identity."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
import torch.distributed as dist
import torch.distributed.nn  # Imported later, its default arguments would keep the group alive.
from torch import Tensor

Value = TypeVar("Value")


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


@contextmanager
def process_group(device: str) -> Iterator[str]:
    """Join the group that torchrun set up, if any, and yield this process's device."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1 or dist.is_initialized():
        yield device
        return
    if device != "cpu":
        device = f"cuda:{os.environ['LOCAL_RANK']}"
        torch.cuda.set_device(device)
    # The others wait while the first process aligns the data, which can take hours.
    dist.init_process_group("gloo" if device == "cpu" else "nccl", timeout=dist.default_pg_timeout * 48)
    try:
        yield device
    finally:
        # If anything still holds the group, its threads outlive it and can abort the process as it exits.
        gc.collect()
        dist.destroy_process_group()


@contextmanager
def first_process_first() -> Iterator[None]:
    """Let one process fill a cache before the others read it."""
    if rank() > 0:
        dist.barrier()
    yield
    if rank() == 0 and world_size() > 1:
        dist.barrier()


def gather_objects(value: Value) -> list[Value]:
    values = [value] * world_size()
    if world_size() > 1:
        dist.all_gather_object(values, value)
    return values


def reduce(tensor: Tensor, op: Any = dist.ReduceOp.SUM) -> Tensor:
    """The sum, or another reduction, over processes. It carries no gradient."""
    tensor = tensor.detach().clone()
    if world_size() > 1:
        dist.all_reduce(tensor, op)
    return tensor


def total(tensor: Tensor) -> Tensor:
    """The sum over processes, with the gradient of this process's share."""
    return tensor if world_size() == 1 else reduce(tensor) + (tensor - tensor.detach())


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> Tensor:
        parts = [torch.empty_like(rows) for _ in range(world_size())]
        dist.all_gather(parts, rows.contiguous())
        return torch.cat(parts)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        # DistributedDataParallel divides by the number of processes, though these shares must add up.
        return reduce(gradient).chunk(world_size())[rank()] * world_size()


def gather(rows: Tensor) -> Tensor:
    """Every process's rows, in order of rank."""
    return rows if world_size() == 1 else _Gather.apply(rows)  # type: ignore[no-untyped-call]
