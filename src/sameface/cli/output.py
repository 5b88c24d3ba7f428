"""Printing: verdicts, tables, progress and errors."""

import json
import logging
import os
import re
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NoReturn

import typer

from sameface.errors import MissingExtraError, SamefaceError

if TYPE_CHECKING:
    from sameface.types import Verdict

MATCH, NON_MATCH, NO_DECISION = 0, 1, 2
_EXTRA_OF = dict.fromkeys(("torch", "tensorboard", "onnxscript"), "train")
_EXTRA_OF |= dict.fromkeys(("fastapi", "starlette", "pydantic", "uvicorn", "prometheus_client"), "service")


def prepare_streams() -> None:
    """Printing must not fail on a closed stream, or on a name that the terminal's encoding lacks."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name) or open(os.devnull, "w")  # noqa: SIM115
        stream.reconfigure(errors="backslashreplace")
        setattr(sys, name, stream)


def plain(text: object) -> str:
    """A file's or person's name must not drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", str(text))


def warn(message: object) -> None:
    print(plain(message), file=sys.stderr)


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


def show_warnings() -> None:
    logging.getLogger("sameface").handlers = [_Warnings()]
    logging.getLogger("sameface").propagate = False
    warnings.filterwarnings("ignore", module=r"PIL\.")  # Whatever matters about a photo becomes a reason.


def explain(error: Exception, *, as_json: bool) -> None:
    if isinstance(error, ModuleNotFoundError) and (extra := _EXTRA_OF.get(str(error.name).partition(".")[0])):
        error = MissingExtraError(extra, error.name)
    if isinstance(error, MemoryError):
        error = SamefaceError("There is not enough memory for this input.")
    if not isinstance(error, SamefaceError | OSError):
        traceback.print_exception(error)
    warn(f"Error: {error}")
    if as_json:
        empty = dict.fromkeys(("name", "match", "score", "threshold", "fmr", "model"))
        print(json.dumps({**empty, "reason": str(error), "faces": []}))


def conclude(verdict: "Verdict", *, as_json: bool, headline: str | None = None) -> NoReturn:
    if as_json:
        print(json.dumps(verdict.to_dict()))
    else:
        print(
            plain(
                f"No decision. {verdict.reason}"
                if verdict.match is None
                else headline or ("Match" if verdict else "No match")
            )
        )
        details = {
            "score": None if verdict.score is None else f"{verdict.score:.3f}",
            "threshold": None if verdict.threshold is None else f"{verdict.threshold:.3f}",
            "false-match rate": verdict.fmr and verdict.threshold is not None and f"{verdict.fmr:g}",
            "coverings": any(verdict.faces)
            and ", ".join(face.covering if face else "no face" for face in verdict.faces),
            "model": verdict.model,
        }
        for name, value in details.items():
            if value:
                print(plain(f"  {name:<17}{value}"))
    raise typer.Exit({True: MATCH, False: NON_MATCH, None: NO_DECISION}[verdict.match])


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]], note: str = "") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(title=plain(title), caption=note, box=box.SIMPLE_HEAD, title_justify="left", caption_justify="left")
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 200).print(table)


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """A bar for each stage on a terminal; elsewhere a line at each tenth."""
    if not sys.stderr.isatty():

        def lines(stage: str, done: int, total: int) -> None:
            if done == total or (total >= 100 and done % (total // 10) == 0):
                warn(f"{stage}: {done:,} of {total:,}")

        yield lines
        return

    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TaskID

    tasks: dict[str, TaskID] = {}
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=4, redirect_stdout=False) as bars:

        def advance(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)

        yield advance
