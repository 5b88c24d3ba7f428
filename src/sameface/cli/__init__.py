"""The `sameface` command. Each command imports what it needs itself, so that `--help` is instant."""

import atexit
import gc
import os
import sys

import typer

from sameface import __version__
from sameface.cli import gallery, measure, models, photos, serve, training
from sameface.cli.options import with_groups
from sameface.cli.output import NO_DECISION, explain, prepare_streams, show_warnings

app = typer.Typer(
    help="Tell whether two photos show the same person, masked or not.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print local variables, embeddings among them
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    photos.verify, photos.embed, photos.detect, photos.mask,
    gallery.enroll, gallery.identify, gallery.forget,
    measure.bench, measure.calibrate, training.train, training.export, serve.serve,
):  # fmt: skip
    app.command()(with_groups(command))
app.add_typer(gallery.app, name="gallery")
app.add_typer(models.app, name="models")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version."),
) -> None:
    show_warnings()


def main() -> None:
    prepare_streams()
    # Idle BLAS threads spin, which steals time from inference.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # Loading libraries and long lists makes many objects and little garbage, and none needs collecting at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        _run()
    except Exception as error:
        # Python's own exit status for a crash is 1, which here means a non-match.
        try:
            explain(error, as_json="--json" in sys.argv)
            sys.stdout.flush()
        except OSError:
            os._exit(NO_DECISION)  # An orderly exit would try to write again.
        sys.exit(NO_DECISION)


def _run() -> None:
    try:
        app()
    except SystemExit as ending:
        if isinstance(ending.__context__, BrokenPipeError):  # Typer and Rich exit with 1 for it.
            raise ending.__context__ from None
        sys.stdout.flush()
        raise
