"""Commands on photos: verify, embed, detect and mask."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from sameface.cli import options
from sameface.cli.output import NO_DECISION, conclude, progress_bars, warn
from sameface.errors import DataError, SettingError


def verify(
    a: Annotated[Path, Argument(help="A photo.", readable=False)],
    b: Annotated[Path | None, Argument(help="The photo to compare it with.", readable=False)] = None,
    name: Annotated[str | None, Option("--as", help="Compare with this enrolled person instead.")] = None,
    gallery: options.OptionalGallery = None,
    *,
    setup: options.Deciding,
    as_json: options.Json = False,
) -> None:
    """Say whether two photos show the same person.

    Exit status 0 is a match, 1 a non-match, and 2 no decision.
    """
    import sameface

    if (b is None) == (name is None) or (name is not None and not gallery):
        raise SettingError("Give two photos, or one photo with --as NAME and --gallery.")
    verifier = setup.verifier()
    if b is not None:
        conclude(verifier.verify(a, b), as_json=as_json)
    with sameface.Gallery(str(gallery), verifier, create=False) as people:
        conclude(people.verify(a, str(name)), as_json=as_json)


def embed(
    paths: Annotated[list[Path], Argument(help="Photos, and folders of them.", readable=False)],
    out: Annotated[Path, Option(help="The .npz file to write.", dir_okay=False)],
    *,
    setup: options.Embedding,
) -> None:
    """Write one embedding for each photo."""
    from sameface.batch import embed_files
    from sameface.folders import find_photos

    if out.suffix.lower() != ".npz":  # so that a slip cannot replace a photo or a gallery
        raise SettingError(f"--out must name a .npz file, unlike {out}.")
    if not (photos := [str(path) for path in find_photos(paths)]):
        raise DataError(f"No photos found in {', '.join(map(str, paths))}.")
    verifier = setup.verifier()
    with progress_bars() as progress:
        failures = embed_files(verifier, photos, out, progress)
    _summarise("Embedded", len(photos), failures, out)


def detect(
    photo: Annotated[Path, Argument(readable=False)],
    draw: Annotated[Path | None, Option(help="Write a copy with the faces marked.")] = None,
    *,
    setup: options.Finding,
    as_json: options.Json = False,
) -> None:
    """List the faces in a photo, with their coverings."""
    from sameface.drawing import draw_faces
    from sameface.finder import FaceFinder
    from sameface.images import Photo, naming, save_image

    if draw and draw.resolve() == photo.resolve():
        raise SettingError("--draw would replace the photo. Give another file.")
    with naming(photo):
        picture = Photo(photo)
    faces = FaceFinder.load(setup.detector, setup.aligner, setup.device).every(picture)
    if draw:
        save_image(draw_faces(picture.view()[0], faces), draw)
    if as_json:
        print(
            json.dumps({"width": picture.width, "height": picture.height, "faces": [face.to_dict() for face in faces]})
        )
        return
    for number, face in enumerate(faces, 1):
        box = ", ".join(f"{edge:.0f}" for edge in face.box)
        print(f"Face {number}: box {box}; confidence {face.confidence:.2f}; covering {face.covering}")
    if not faces:
        print("No face was found.")


def mask(
    path: Annotated[Path, Argument(help="A photo, or a folder of them.", exists=True)],
    out: Annotated[Path, Option(help="The folder for the covered copies.", file_okay=False)],
    kind: options.Kind = "mask",
    texture: Annotated[Path | None, Option(help="An RGBA picture to make the mask from.")] = None,
    seed: options.Seed = 0,
    detector: options.Detector = "yunet",
) -> None:
    """Draw masks or other coverings on every face."""
    from sameface.batch import cover_files
    from sameface.finder import FaceFinder

    with progress_bars() as progress:
        count, failures = cover_files(FaceFinder.load(detector), path, out, kind, seed, texture, progress)
    _summarise("Covered", count, failures, out)


def _summarise(verb: str, count: int, failures: dict[str, str], out: Path) -> None:
    for name, reason in list(failures.items())[:20]:
        warn(f"{name}: {reason}")
    warn(f"{verb} {count - len(failures):,} of {count:,} photos into {out}.")
    if len(failures) == count:
        raise typer.Exit(NO_DECISION)
