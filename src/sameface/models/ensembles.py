"""The DFW paper's ensembles, written `feature:a=0.6,b=0.4` or `score:a=0.6,b=0.4`, or kept in a folder."""

import math
import re
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from sameface.errors import SettingError
from sameface.models.cards import Record, Weights, read_record

ENSEMBLE_FILE = "ensemble.json"


class Ensemble(Record, frozen=True, kw_only=True):
    format: Literal[1] = 1
    fusion: Literal["feature", "score"]
    members: Annotated[dict[str, Annotated[float, msgspec.Meta(gt=0, lt=1e9)]], msgspec.Meta(min_length=1)]
    calibration: Weights | None = None

    def gains(self) -> list[float]:
        """What each member's unit vector is multiplied by.

        A gain g weights that member's score by g squared, so averaging scores is concatenation too.
        """
        gains = [weight if self.fusion == "feature" else math.sqrt(weight) for weight in self.members.values()]
        return [gain / math.hypot(*gains) for gain in gains]

    def __str__(self) -> str:
        return f"{self.fusion}:" + ",".join(f"{Path(name).name}={weight:g}" for name, weight in self.members.items())


def find_ensemble(spec: str | Path) -> Ensemble | None:
    """None when `spec` names a single model."""
    if not (written := re.fullmatch(r"(feature|score):(.*)", str(spec))):
        path = Path(spec) / ENSEMBLE_FILE
        return read_record(path, Ensemble) if path.is_file() else None
    parts = [part.strip().partition("=") for part in written[2].split(",")]
    try:
        members = {name: weight or 1 for name, _, weight in parts}
        if len(members) < len(parts):
            raise ValueError("a model is named twice")
        return msgspec.convert({"fusion": written[1], "members": members}, Ensemble, strict=False)
    except (ValueError, msgspec.ValidationError) as error:
        raise SettingError(f"{spec!r} is not an ensemble such as 'feature:a=0.6,b=0.4': {error}.") from error
