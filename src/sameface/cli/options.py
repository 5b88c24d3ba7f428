"""Options that several commands share."""

from typing import Annotated, Literal

from typer import Option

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
