"""Seeded masks, sunglasses, scarves and caps, shared by benchmarks, training and `sameface mask`."""

from sameface.occlusion.kinds import KINDS
from sameface.occlusion.render import cover, cover_in_place, seeded, split_kinds

__all__ = ["KINDS", "cover", "cover_in_place", "seeded", "split_kinds"]
