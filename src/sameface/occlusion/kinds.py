"""The catalogue: each kind's shape, texture, colours and what it hides."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from sameface.occlusion import surface, textures
from sameface.types import Covering, Floats

Colour: TypeAlias = tuple[int, int, int]
WHITE, BLACK, GREY, NAVY = (242, 242, 244), (27, 27, 31), (120, 122, 128), (32, 42, 78)
BLUE, PALE_BLUE, TEAL, PINK = (132, 186, 226), (186, 216, 238), (92, 178, 176), (236, 184, 196)
GOLD, SILVER, BROWN = (186, 156, 96), (176, 178, 182), (58, 36, 24)
_FABRICS = (BLACK, BLACK, NAVY, GREY, WHITE, None, None, None)


@dataclass(frozen=True)
class Kind:
    surface: surface.Surface
    painter: textures.Painter
    covering: Covering
    # Choices for the main colour, second colour and trim. None stands for any colour.
    palettes: tuple[tuple[Colour | None, ...], ...]

    def colours(self, rng: np.random.Generator) -> Floats:
        """One RGB row for each of the texture's first three channels."""
        chosen = [palette[rng.integers(len(palette))] or rng.uniform(15, 215, 3) for palette in self.palettes]
        return np.array(np.array(chosen) * rng.uniform(0.96, 1.04, (3, 3)), np.float32)


KINDS = {
    "surgical": Kind(
        surface.FLAT_MASK,
        textures.surgical,
        Covering.MASK,
        ((BLUE, BLUE, PALE_BLUE, PALE_BLUE, TEAL, WHITE, PINK), (WHITE,), (WHITE,)),
    ),
    "n95": Kind(surface.CUP_MASK, textures.n95, Covering.MASK, ((WHITE, WHITE, TEAL), (WHITE,), (WHITE, GOLD, BLUE))),
    "kn95": Kind(surface.CUP_MASK, textures.kn95, Covering.MASK, ((WHITE, WHITE, BLACK, GREY), (WHITE,), (WHITE,))),
    "cloth": Kind(surface.FLAT_MASK, textures.cloth, Covering.MASK, (_FABRICS, (BLACK, WHITE), (BLACK, WHITE))),
    "patterned": Kind(
        surface.FLAT_MASK, textures.patterned, Covering.MASK, (_FABRICS, (WHITE, WHITE, BLACK, None), (BLACK, WHITE))
    ),
    "scarf": Kind(surface.SCARF, textures.scarf, Covering.MASK, (_FABRICS, _FABRICS, (BLACK,))),
    "sunglasses": Kind(
        surface.GLASSES,
        textures.sunglasses,
        Covering.SUNGLASSES,
        (
            ((12, 12, 14), (12, 12, 14), (22, 30, 28), (42, 26, 18), (30, 40, 70)),
            (GREY, SILVER, (110, 140, 180)),
            (BLACK, BLACK, BLACK, BROWN, GOLD, SILVER),
        ),
    ),
    "cap": Kind(surface.CAP, textures.cap, Covering.NONE, (_FABRICS, (WHITE, None), (BLACK,))),
}
# What "mask" draws from.
MASKS = ("surgical", "surgical", "n95", "kn95", "cloth", "cloth", "patterned")
