"""Seeded masks, sunglasses, scarves and caps, shared by benchmarks, training and `sameface mask`."""

from sameface.occlusion.kinds import KINDS
from sameface.occlusion.render import cover, seeded, split_kinds

__all__ = ["KINDS", "cover", "seeded", "split_kinds"]
