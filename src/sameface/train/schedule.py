"""Optimisers, and the learning rate as a pure function of the step and past validations."""

import math
from collections.abc import Iterable

import torch
from torch import nn

from sameface.train.settings import Settings


def make_optimizer(settings: Settings, parameters: list[nn.Parameter]) -> torch.optim.Optimizer:
    rate, decay = settings.learning_rate, settings.weight_decay
    if settings.optimizer == "adamw":
        return torch.optim.AdamW(parameters, rate, weight_decay=decay, fused=True)
    return torch.optim.SGD(parameters, rate, 0.9, weight_decay=decay, nesterov=settings.optimizer == "nesterov")


def rate_at(settings: Settings, step: int, errors: Iterable[float]) -> float:
    done = step / settings.steps
    match settings.schedule:
        case "cosine":
            factor = (1 + math.cos(math.pi * done)) / 2
        case "linear":
            factor = 1 - done
        case "milestones":
            factor = 0.1 ** sum(done >= milestone for milestone in settings.milestones)
        case "plateau":
            factor = 0.1 ** _plateaus(errors)
    return settings.learning_rate * factor * min(1, (step + 1) / max(settings.warmup * settings.steps, 1))


def _plateaus(errors: Iterable[float]) -> int:
    """How many times two validations in a row brought no new best."""
    best, waited, count = math.inf, 0, 0
    for error in errors:
        best, waited = (error, 0) if error < best else (best, waited + 1)
        if waited == 2:
            count, waited = count + 1, 0
    return count
