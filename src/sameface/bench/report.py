"""`report.html`: one file that needs no network."""

from pathlib import Path
from typing import Any

import jinja2

from sameface.bench.pictures import Pictures
from sameface.bench.plots import charts
from sameface.bench.results import Result
from sameface.bench.tables import PUBLISHED, Table, percent
from sameface.files import write_text


def write_report(
    path: Path, summary: dict[str, Any], tables: list[Table], results: list[Result], pictures: Pictures
) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sameface.bench", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["percent"] = percent
    page = environment.get_template("report.html.j2").render(
        summary=summary,
        tables=tables,
        published=PUBLISHED,
        charts=charts(results, pictures.matrix),
        hardest=pictures.hardest,
    )
    write_text(path, page)
