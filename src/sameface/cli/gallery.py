"""Commands on a gallery."""

import itertools
import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import sameface
from sameface.cli import options
from sameface.cli.output import NO_DECISION, conclude, plain, progress_bars, warn
from sameface.errors import DataError, EnrolmentError, SettingError

app = typer.Typer(help="List, export or import a gallery.", no_args_is_help=True, rich_markup_mode=None)


def enroll(
    name: Annotated[str, Argument(help="The person's name; or, alone, a folder with one folder for each person.")],
    gallery: options.Gallery,
    photos: Annotated[list[Path] | None, Argument(help="Photos, and folders of them.", readable=False)] = None,
    force: Annotated[bool, Option("--force", help="Take photos that do not match the person's others.")] = False,
    fmr: options.Fmr = None,
    threshold: options.Threshold = None,
    face: options.Face = "only",
    model: options.Model = "sface",
    detector: options.Detector = "yunet",
    aligner: options.Aligner = "aligner",
    device: options.Device = "cpu",
) -> None:
    """Add a person, or a folder of people, to a gallery.

    Exit status 2 means that some photo was refused.
    """
    from sameface.datasets.people import read_folder
    from sameface.images import find_photos
    from sameface.parallel import tracked

    people: dict[str, list[Path]] = {}
    if photos:
        people[name] = list(find_photos(photos))
    elif not Path(name).is_dir():
        raise DataError(f"Give photos of {name!r}, or a folder of people in place of the name.")
    for sample in () if photos else read_folder(Path(name)):
        people.setdefault(sample.person, []).append(Path(name) / sample.name)
    verifier = sameface.Verifier(
        model, detector=detector, aligner=aligner, fmr=fmr, threshold=threshold, face=face, device=device
    )
    templates, all_taken = verifier.templates(itertools.chain(*people.values())), True
    with sameface.Gallery(gallery, verifier) as store, progress_bars() as progress:
        for person, paths in people.items() if photos else tracked(people.items(), "Enrolling", len(people), progress):
            try:
                done = store.enroll(
                    person, list(itertools.islice(templates, len(paths))), force=force, partial=not photos
                )
                refused = done.refused
                print(plain(f"Enrolled {done.name}: {done.added} added, {done.total} in all."), flush=True)
            except (EnrolmentError, SettingError) as error:
                refused = error.refused if isinstance(error, EnrolmentError) else {}
                warn(f"Nothing was enrolled for {person}. {'' if refused else error}")
                all_taken = False
            for position, reason in refused.items():
                warn(f"{paths[position]}: {reason}")
                all_taken = False
    raise typer.Exit(0 if all_taken else NO_DECISION)


def identify(
    photo: Annotated[Path, Argument(readable=False)],
    gallery: options.Gallery,
    fmr: options.Fmr = None,
    threshold: options.Threshold = None,
    face: options.Face = "only",
    model: options.Model = "sface",
    detector: options.Detector = "yunet",
    aligner: options.Aligner = "aligner",
    device: options.Device = "cpu",
    as_json: options.Json = False,
) -> None:
    """Say which enrolled person a photo shows.

    Exit status 0 is a known person, 1 a stranger, and 2 no decision.
    """
    verifier = sameface.Verifier(
        model, detector=detector, aligner=aligner, fmr=fmr, threshold=threshold, face=face, device=device
    )
    with sameface.Gallery(gallery, verifier, create=False) as people:
        found = people.identify(photo)
    conclude(found, as_json=as_json, headline=f"Match: {found.name}" if found else "No match: a stranger")


def forget(name: str, gallery: options.Gallery) -> None:
    """Erase a person from a gallery."""
    with sameface.Gallery(gallery, create=False) as people:
        print(plain(f"Forgot {name}: {people.forget(name)} erased."))


@app.command("list")
def list_people(gallery: options.Gallery, as_json: options.Json = False) -> None:
    """Show each name and its number of templates."""
    with sameface.Gallery(gallery, create=False) as people:
        counts = people.people()
    print(json.dumps(counts) if as_json else plain("\n".join(f"{name}\t{count}" for name, count in counts.items())))


@app.command("export")
def export_people(file: Path, gallery: options.Gallery) -> None:
    """Write every template to a JSON Lines file."""
    with sameface.Gallery(gallery, create=False) as people:
        print(f"Exported {people.export(file):,} templates.")


@app.command("import")
def import_people(file: Annotated[Path, Argument(exists=True, dir_okay=False)], gallery: options.Gallery) -> None:
    """Add the templates from an exported file."""
    with sameface.Gallery(gallery) as people:
        print(f"Imported {people.import_(file):,} templates.")
