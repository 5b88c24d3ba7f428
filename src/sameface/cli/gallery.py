"""Commands on a gallery."""

import itertools
import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import sameface
from sameface.cli import options
from sameface.cli.output import NO_DECISION, conclude, plain, progress_bars, warn
from sameface.errors import DataError, EnrolmentError, SettingError

if TYPE_CHECKING:
    from sameface.gallery import Enrolment

app = typer.Typer(help="List, export or import a gallery.", no_args_is_help=True, rich_markup_mode=None)


def enroll(
    name: Annotated[str, Argument(help="The person's name; or, alone, a folder with one folder for each person.")],
    gallery: options.Gallery,
    photos: Annotated[list[Path] | None, Argument(help="Photos, and folders of them.", readable=False)] = None,
    force: Annotated[bool, Option("--force", help="Take photos that do not match the person's others.")] = False,
    *,
    setup: options.Deciding,
) -> None:
    """Add a person, or a folder of people, to a gallery.

    Exit status 2 means that some photo was refused.
    """
    from sameface.parallel import tracked

    people, verifier = _photos_by_person(name, photos), setup.verifier()
    templates, all_taken = verifier.templates(itertools.chain(*people.values())), True
    with sameface.Gallery(gallery, verifier) as store, progress_bars() as progress:
        for person, paths in people.items() if photos else tracked(people.items(), "Enrolling", len(people), progress):
            own = list(itertools.islice(templates, len(paths)))
            all_taken &= _report(partial(store.enroll, person, own, force=force, partial=not photos), person, paths)
    raise typer.Exit(0 if all_taken else NO_DECISION)


def _photos_by_person(name: str, photos: list[Path] | None) -> dict[str, list[Path]]:
    from sameface.datasets.people import read_folder
    from sameface.folders import SUFFIXES, find_photos

    if photos:
        if os.path.exists(name) and (Path(name).name != name or Path(name).suffix.lower() in SUFFIXES):
            raise SettingError(f"{name} is a path. Give the person's name first, or one folder of people alone.")
        return {name: list(find_photos(photos))}
    if not Path(name).is_dir():
        raise DataError(f"Give photos of {name!r}, or a folder of people in place of the name.")
    people: dict[str, list[Path]] = {}
    for sample in read_folder(Path(name)):
        people.setdefault(sample.person, []).append(Path(name) / sample.name)
    return people


def _report(enrol: Callable[[], "Enrolment"], person: str, paths: list[Path]) -> bool:
    """Enrol one person and say what happened. True when every photo was taken."""
    try:
        done = enrol()
    except SettingError as error:
        warn(f"Nothing was enrolled for {person}. {error}")
        return False
    except EnrolmentError as error:
        warn(f"Nothing was enrolled for {person}.")
        refused = error.refused
    else:
        print(plain(f"Enrolled {done.name}: {done.added} added, {done.total} in all."), flush=True)
        refused = done.refused
    for position, reason in refused.items():
        warn(f"{paths[position]}: {reason}")
    return not refused


def identify(
    photo: Annotated[Path, Argument(readable=False)],
    gallery: options.Gallery,
    *,
    setup: options.Deciding,
    as_json: options.Json = False,
) -> None:
    """Say which enrolled person a photo shows.

    Exit status 0 is a known person, 1 a stranger, and 2 no decision.
    """
    verifier = setup.verifier()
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
