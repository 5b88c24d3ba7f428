"""Options that several commands share."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

if TYPE_CHECKING:
    from sameface.verifier import Verifier

Model = Annotated[
    str, Option(help="Recogniser: a name, a folder with a card, or an ensemble like feature:a=0.6,b=0.4.")
]
Detector = Annotated[str, Option(help="Detector: a name, or a folder with a card.")]
Aligner = Annotated[str, Option(help="Aligner: a name, or a folder with a card.")]
Device = Annotated[str, Option(help="cpu, cuda or cuda:N.")]
Fmr = Annotated[float | None, Option(help="False-match rate to hold.  [default: 1e-4]")]
Threshold = Annotated[float | None, Option(help="A fixed score threshold, instead of --fmr.")]
Face = Annotated[Literal["only", "largest", "center"], Option(help="With several faces: refuse, or choose one.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Seed = Annotated[int, Option(min=0, help="Seed for the synthetic coverings.")]
Cache = Annotated[bool, Option(help="Remember embeddings, so that a repeated run is quick.")]
Kind = Annotated[
    str,
    Option(help="mask (any), surgical, n95, kn95, cloth, patterned, scarf, sunglasses or cap; join several with +."),
]
_GALLERY = Option("--gallery", envvar="SAMEFACE_GALLERY", help="A SQLite file, or a postgresql:// URL.")
Gallery = Annotated[str, _GALLERY]
OptionalGallery = Annotated[str | None, _GALLERY]


@dataclasses.dataclass(frozen=True)
class Finding:
    """Each field is an option, named as `Verifier` names it."""

    detector: Detector = "yunet"
    aligner: Aligner = "aligner"
    device: Device = "cpu"

    def verifier(self, **others: Any) -> "Verifier":
        from sameface.verifier import Verifier

        return Verifier(**dataclasses.asdict(self), **others)


@dataclasses.dataclass(frozen=True)
class Embedding(Finding):
    model: Model = "sface"
    face: Face = "only"


@dataclasses.dataclass(frozen=True)
class Deciding(Embedding):
    fmr: Fmr = None
    threshold: Threshold = None


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer must see it: a `setup` parameter, of one of the classes above, becomes its fields."""
    own = dict(inspect.signature(command).parameters)
    if "setup" not in own:
        return command
    group = own.pop("setup").annotation
    fields = dict(inspect.signature(group).parameters)

    @functools.wraps(command)
    def grouped(**values: Any) -> None:
        command(setup=group(**{name: values.pop(name) for name in fields}), **values)

    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in (own | fields).values()]
    grouped.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    grouped.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return grouped
