"""A model card: `card.json` in a folder, saying what the weights are and how to feed them."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec

from sameface.errors import ModelError
from sameface.files import write_text

BUILTIN = Path(__file__).parent / "builtin"
CARD_FILE = "card.json"
MAX_CARD_BYTES = 1_000_000
Channels = Literal["RGB", "BGR"]
Role = Literal["detector", "aligner", "recognizer"]


class Record(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A checked part of a file. A misspelt key is an error, never a silent default."""


RecordT = TypeVar("RecordT", bound=Record)


class HubFile(Record, frozen=True):
    repo: str
    path: str
    revision: str


class Weights(Record, frozen=True):
    file: str
    sha256: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{64}$")]
    hub: HubFile | None = None


class Preprocessing(Record, frozen=True):
    """The network reads (pixel - mean) / std, channels first."""

    channels: Channels = "RGB"
    mean: tuple[float, float, float] = (0, 0, 0)
    std: Annotated[float, msgspec.Meta(gt=0)] = 1


class Card(Record, frozen=True, kw_only=True):
    format: Literal[1] = 1
    name: str
    kind: Literal["recognizer", "aligner", "yunet", "scrfd", "retinaface"]
    licence: str
    commercial_use: bool
    description: str = ""
    weights: Weights
    preprocessing: Preprocessing
    # Recognisers only. Each is a file beside the card.
    unmasker: Weights | None = None
    calibration: Weights | None = None
    # False-match rate -> pair of coverings -> threshold. A readable extract of the calibration file.
    thresholds: dict[str, dict[str, float]] = {}

    @property
    def role(self) -> Role:
        return self.kind if self.kind in ("recognizer", "aligner") else "detector"


@dataclass(frozen=True, slots=True)
class Model:
    """A card and the folder that it came from."""

    card: Card
    folder: Path

    @property
    def id(self) -> str:
        """Equal for two models exactly when their raw outputs are comparable."""
        # Galleries store this, so its recipe must never change.
        feed = self.card.preprocessing
        recipe = [self.card.weights.sha256, feed.channels, *(f"{value:.6f}" for value in (*feed.mean, feed.std))]
        return hashlib.sha256(" ".join(recipe).encode()).hexdigest()[:16]


def builtin_models() -> list[Model]:
    return [Model(read_record(path, Card), path.parent) for path in sorted(BUILTIN.glob(f"*/{CARD_FILE}"))]


def load_model(name: str | Path, role: Role | None = None) -> Model:
    """The built-in model of that name, or the one in that folder."""
    is_name = isinstance(name, str) and name == Path(name).name and (BUILTIN / name / CARD_FILE).is_file()
    folder = BUILTIN / name if is_name else Path(name)
    if folder.name == CARD_FILE:
        folder = folder.parent
    if not (folder / CARD_FILE).is_file():
        names = ", ".join(model.card.name for model in builtin_models() if role in (None, model.card.role))
        raise ModelError(f"{str(name)!r} is neither a built-in model ({names}) nor a folder with a {CARD_FILE}.")
    model = Model(read_record(folder / CARD_FILE, Card), folder.absolute())
    if role not in (None, model.card.role):
        raise ModelError(f"{str(name)!r} has the role {model.card.role}, but a {role} is needed here.")
    return model


def save_record(record: Record, path: Path) -> None:
    write_text(path, msgspec.json.format(msgspec.json.encode(record)).decode() + "\n")


def read_record(path: Path, kind: type[RecordT]) -> RecordT:
    try:
        if path.stat().st_size > MAX_CARD_BYTES:
            raise ValueError(f"it is past the limit of {MAX_CARD_BYTES:,} bytes")
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=kind)
    except (OSError, ValueError, RecursionError, msgspec.DecodeError) as error:
        raise ModelError(f"{path} is not a valid model card: {error}.") from error
