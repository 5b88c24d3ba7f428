"""The folder of results that a benchmark leaves."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sameface import __version__
from sameface.bench import tables
from sameface.bench.pictures import Pictures
from sameface.bench.report import write_report
from sameface.bench.results import Result, differences
from sameface.bench.score_csv import score_files_of_a_run
from sameface.files import write_text

_REPORTS = ("results.json", "results.md", "results.tex", "report.html")


def clear_results(out: Path, inputs: Sequence[Path] = ()) -> None:
    """So that an interrupted run never leaves its files among an earlier run's."""
    for stale in (*(out / name for name in _REPORTS), *score_files_of_a_run(out)):
        if stale.exists() and not any(map(stale.samefile, inputs)):
            stale.unlink()


def settings_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def write_results(out: Path, summary: dict[str, Any], results: list[Result], pictures: Pictures) -> dict[str, Any]:
    summary = {
        "format": 1,
        "sameface": __version__,
        **summary,
        "results": [result.to_dict() for result in results],
        "differences": differences(results),
    }
    shown = tables.build(summary)
    write_text(out / "results.md", tables.markdown(shown))
    write_text(out / "results.tex", tables.latex(shown))
    write_report(out / "report.html", summary, shown, results, pictures)
    write_text(out / "results.json", json.dumps(summary, indent=2) + "\n")  # last, so it marks a finished run
    return summary
