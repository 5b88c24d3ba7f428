"""Settings that every recipe has, and how a TOML file and options change them."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from sameface.errors import SettingError
from sameface.models.cards import Record

PRESETS = Path(__file__).parent / "presets"
MAX_CONFIG_BYTES = 100_000
Count = Annotated[int, msgspec.Meta(ge=1, le=100_000_000)]
Size = Annotated[int, msgspec.Meta(ge=2, le=16_384)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Fraction = Annotated[float, msgspec.Meta(gt=0, lt=1)]
Amount = Annotated[float, msgspec.Meta(ge=0, le=1e6)]


class Settings(Record, frozen=True):
    steps: Count = 600
    batch_size: Size = 32  # for each process
    seed: Annotated[int, msgspec.Meta(ge=0, le=2**32)] = 0
    optimizer: Literal["sgd", "nesterov", "adamw"] = "adamw"
    learning_rate: Amount = 1e-4
    weight_decay: Amount = 5e-4
    clip_norm: Amount = 5.0  # 0 turns clipping off
    schedule: Literal["cosine", "linear", "milestones", "plateau"] = "cosine"
    milestones: tuple[Share, ...] = ()  # shares of the run at which the rate drops tenfold
    warmup: Share = 0.05
    checkpoint_every: Count = 100
    validate_every: Count = 500
    held_out: Fraction = 0.15  # share of people kept for validation
    mixed_precision: bool = True
    compile: bool = True  # on a GPU
    workers: Annotated[int, msgspec.Meta(ge=0, le=256)] | None = None  # loader processes; by default 0 on a CPU


SettingsT = TypeVar("SettingsT", bound=Settings)


def parse_overrides(assignments: Sequence[str]) -> dict[str, Any]:
    """KEY=VALUE, where the value is TOML or else plain text."""
    values = {}
    for key, _, text in (assignment.partition("=") for assignment in assignments):
        try:
            values[key.strip()] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            values[key.strip()] = text
    return values


def load_settings(kind: type[SettingsT], config: str | Path | None, overrides: Mapping[str, Any]) -> SettingsT:
    """`config` is a TOML file or the name of a preset."""
    values: dict[str, Any] = {}
    try:
        if config is not None:
            path = Path(config) if Path(config).is_file() else PRESETS / f"{config}.toml"
            if not path.is_file():
                names = ", ".join(sorted(preset.stem for preset in PRESETS.glob("*.toml")))
                raise ValueError(f"it is neither a file nor a preset ({names})")
            if path.stat().st_size > MAX_CONFIG_BYTES:
                raise ValueError(f"it is past the limit of {MAX_CONFIG_BYTES:,} bytes")
            values = tomllib.loads(path.read_text("utf-8-sig"))
        return msgspec.convert({**values, **overrides}, kind, strict=False)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise SettingError(f"Bad settings{f' in {config}' if config else ''}: {error}.") from error
