"""Margins: what the true class's cosine becomes before the softmax."""

import math

import torch
from torch import Tensor


def arcface(cosine: Tensor, m: float | Tensor = 0.5) -> Tensor:
    """cos(theta + m), continued linearly past pi, where it would rise again. Deng et al. 2019."""
    margin = torch.as_tensor(m, dtype=cosine.dtype, device=cosine.device)
    theta = cosine.clamp(-1 + 1e-6, 1 - 1e-6).acos()
    return torch.where(theta + margin <= math.pi, (theta + margin).cos(), cosine - margin * margin.sin())


def elasticface(cosine: Tensor, m: float = 0.5, sigma: float = 0.05) -> Tensor:
    """ArcFace with a margin drawn afresh for each sample. Boutros et al. 2022."""
    return arcface(cosine, m + sigma * torch.randn_like(cosine))


def cosface(cosine: Tensor, m: float = 0.35) -> Tensor:
    """Wang et al. 2018."""
    return cosine - m


def sphereface(cosine: Tensor, step: int, m: int = 4) -> Tensor:
    """A multiplied angle, blended in as training goes on. Its scale is the feature's length. Liu et al. 2017."""
    theta = cosine.clamp(-1 + 1e-6, 1 - 1e-6).acos()
    k = (m * theta / math.pi).floor().detach()
    psi = (1 - 2 * (k % 2)) * (m * theta).cos() - 2 * k
    blend = max(5.0, 1000 / (1 + 0.12 * step))
    return (blend * cosine + psi) / (1 + blend)
