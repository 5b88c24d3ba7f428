"""The results as tables of text, and those tables as Markdown and LaTeX."""

import csv
import re
from pathlib import Path
from typing import Any, NamedTuple

_FNMR = {"eer": "EER", "zero_fmr": "ZeroFMR", "fmr1000": "FMR1000", "fmr100": "FMR100", "fmr10": "FMR10"}
_GAR = {f"gar@1e-{power}": f"FAR 1e-{power}" for power in range(5, 0, -1)} | {"auc": "AUC"}
_INTERVALS = "Percent, with 95% intervals."
_UNSUPPORTED = "* Too few impostor pairs to measure this false-match rate."
_OTHER_PIPELINES = "Published rows come from other pipelines, with other detectors, networks and masks."
PUBLISHED = " (published)"
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}"}
_LATEX |= {">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"} | {
    c: f"\\{c}" for c in "&%$#_{}"
}


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str


def build(summary: dict[str, Any], *, published: bool = True) -> list[Table]:
    results = sorted(
        summary["results"], key=lambda row: [r["condition"] for r in summary["results"]].index(row["condition"])
    )
    papers = _published(summary["settings"]["protocol"]) if published else []
    tables = [
        _rates("False non-match rates", _FNMR, results, papers),
        _decisions(results, summary["settings"]),
        _rates("Genuine acceptance rates", _GAR, results, papers),
    ]
    if changes := summary["differences"]:
        rows = [[row["condition"], row["model"], *(_figure(row, name, "+") for name in _FNMR)] for row in changes]
        note = "Percentage points, with paired 95% intervals. Below zero is better."
        tables.append(
            Table(f"Difference from {changes[0]['minus']}", ["Condition", "Model", *_FNMR.values()], rows, note)
        )
    return tables


def markdown(tables: list[Table]) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"[\\`*_<>|\[\]&!#~$]", r"\\\g<0>", _one_line(text))

    def line(cells: list[str]) -> str:
        return "| " + " | ".join(map(escaped, cells)) + " |\n"

    return "\n".join(
        f"### {escaped(title)}\n\n{''.join(map(line, [header, ['---'] * len(header), *rows]))}\n{escaped(note)}\n"
        for title, header, rows, note in tables
    )


def latex(tables: list[Table]) -> str:
    def escaped(text: str) -> str:
        return "".join(_LATEX.get(character, character) for character in _one_line(text))

    def line(cells: list[str]) -> str:
        return " & ".join(map(escaped, cells)) + " \\\\\n"

    return "\n".join(
        f"\\begin{{table*}}\n\\centering\\scriptsize\n\\caption{{{escaped(title)}. {escaped(note)}}}\n"
        f"\\begin{{tabular}}{{ll{'r' * (len(header) - 2)}}}\n\\hline\n{line(header)}\\hline\n"
        f"{''.join(map(line, rows))}\\hline\n\\end{{tabular}}\n\\end{{table*}}\n"
        for title, header, rows, note in tables
    )


def percent(rate: float | None, digits: int = 2) -> str:
    return "n/a" if rate is None else f"{100 * rate:.{digits}f}"


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f]", " ", text)


def _figure(row: dict[str, Any], name: str, sign: str = "") -> str:
    if name not in row["metrics"]:
        return "n/a"
    text = f"{100 * row['metrics'][name]:{sign}.2f}" + "*" * (name in row.get("unsupported", ()))
    if bounds := row["intervals"].get(name):
        text += f" ({100 * bounds[0]:.2f} to {100 * bounds[1]:.2f})"
    return text


def _published(protocol: str) -> list[dict[str, str]]:
    """The benchmark paper's tables I to IV, and the DFW paper's tables 5 and 11 to 15."""
    with Path(__file__).with_name("published.csv").open(encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if row["protocol"] == protocol]


def _rates(title: str, columns: dict[str, str], results: list[dict[str, Any]], papers: list[dict[str, str]]) -> Table:
    rows = []
    for condition in dict.fromkeys(result["condition"] for result in results):
        ours = [result for result in results if result["condition"] == condition]
        rows += [[condition, result["model"], *(_figure(result, name) for name in columns)] for result in ours]
        for paper in papers:
            if paper["condition"] == ("U-U" if condition == "all" else condition) and any(map(paper.get, columns)):
                rows.append([condition, paper["method"] + PUBLISHED, *(paper.get(name) or "" for name in columns)])
    notes = [_INTERVALS]
    notes += [_UNSUPPORTED] * any(set(result["unsupported"]) & set(columns) for result in results)
    notes += [_OTHER_PIPELINES] * (len(rows) > len(results))
    return Table(title, ["Condition", "Model", *columns.values()], rows, " ".join(notes))


def _decisions(results: list[dict[str, Any]], settings: dict[str, Any]) -> Table:
    counts = {
        "genuine_pairs": "Genuine",
        "impostor_pairs": "Impostor",
        "failed_pairs": "Failed",
        "no_decision_pairs": "Refused",
    }
    rows = [
        [
            result["condition"],
            result["model"],
            *(f"{result[name]:,}" for name in counts),
            percent(result["at_threshold"]["fmr"], 4),
            percent(result["at_threshold"]["fnmr"]),
            "{} ± {}".format(*(percent(result["metrics"][name]) for name in ("accuracy", "accuracy_std")))
            if "accuracy" in result["metrics"]
            else "n/a",
        ]
        for result in results
    ]
    point = f"for a false-match rate of {100 * settings['fmr']:g}%" if settings.get("fmr") else "given"
    note = f"FMR and FNMR are percent at the threshold {point}. Failed and refused pairs count as non-matches."
    return Table(
        "Pairs and decisions", ["Condition", "Model", *counts.values(), "FMR", "FNMR", "Ten-fold accuracy"], rows, note
    )
