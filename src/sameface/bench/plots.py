"""The report's charts, as SVG."""

import io
import warnings
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sameface.bench.pictures import PersonMatrix
from sameface.bench.results import Result
from sameface.images import data_url

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "sameface",
    "text.parse_math": False,  # names are text, even with dollar signs
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
}
_DASHES = ("-", "--", ":", "-.")
_MAX_CURVES = 24
_probit = np.vectorize(lambda rate: NormalDist().inv_cdf(min(max(rate, 1e-9), 1 - 1e-9)), otypes=[float])


def charts(results: Sequence[Result], matrix: PersonMatrix | None) -> dict[str, list[str]]:
    """Data URLs by section."""
    scored = [result for result in results if result.roc][:_MAX_CURVES]
    first = [result for result in scored if result.model == scored[0].model]
    # The browser draws the text, so a glyph that matplotlib's font lacks is no loss.
    with mpl.rc_context(_STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
        return {
            "curves": _curves(scored) if scored else [],
            "distributions": [_distribution(result) for result in first],
            "matrix": [_matrix(matrix)] if matrix else [],
        }


def _axes(width: float, height: float, margins: tuple[float, float, float, float]) -> Axes:
    """Fixed margins: automatic layout would draw every chart twice."""
    return Figure((width, height)).add_axes(margins)


def _svg(axes: Axes) -> str:
    buffer = io.BytesIO()
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(buffer, format="svg", metadata={"Date": None})
    return data_url(buffer.getvalue(), "image/svg+xml")


def _printable(text: str, limit: int = 36) -> str:
    return "".join(character if character.isprintable() else " " for character in text[:limit])


def _curves(results: Sequence[Result]) -> list[str]:
    roc, det = (_axes(5.2, 3.9, (0.12, 0.13, 0.85, 0.78)) for _ in range(2))
    conditions, models = (list(dict.fromkeys(getattr(r, name) for r in results)) for name in ("condition", "model"))
    lowest = 1.0
    for result in results:
        assert result.roc
        fmr, fnmr = result.roc.curve(120)
        fmr, fnmr = fmr[fmr > 0], fnmr[fmr > 0]
        lowest = min(lowest, 1 / result.roc.impostor.total)
        colour, dash = f"C{conditions.index(result.condition)}", _DASHES[models.index(result.model) % len(_DASHES)]
        label = " " + _printable(result.condition + f", {result.model}" * (len(models) > 1))
        roc.plot(np.log10(fmr), 100 * (1 - fnmr), dash, color=colour, label=label, drawstyle="steps-post")
        det.plot(_probit(fmr), _probit(fnmr), dash, color=colour, label=label, drawstyle="steps-post")
    powers = range(int(np.floor(np.log10(lowest))), 1)
    roc.set_xticks(powers, [f"{100 * 10.0**power:g}" for power in powers])
    roc.set(title="ROC", xlabel="False accept rate (%)", ylabel="Genuine accept rate (%)")
    across = [*[10.0**power for power in powers if power < 0][-5:], 0.5]
    upward = [0.001, 0.01, 0.05, 0.2, 0.5, 0.9]
    det.set_xticks(_probit(across), [f"{100 * rate:g}" for rate in across])
    det.set_yticks(_probit(upward), [f"{100 * rate:g}" for rate in upward])
    det.set(title="DET", xlabel="False match rate (%)", ylabel="False non-match rate (%)")
    det.set(xlim=_probit([min(across[0], 0.1), 0.5]), ylim=_probit([0.0005, 0.95]))
    roc.legend(loc="lower right", fontsize=8)
    det.legend(loc="upper right", fontsize=8)
    return [_svg(roc), _svg(det)]


def _distribution(result: Result) -> str:
    assert result.roc
    axes = _axes(3.5, 2.4, (0.04, 0.2, 0.92, 0.68))
    sides = {"Different people": result.roc.impostor, "Same person": result.roc.genuine}
    finite = [tally.values[np.isfinite(tally.values)] for tally in sides.values()]
    ends = [float(values[end]) for values in finite if len(values) for end in (0, -1)] or [0.0]
    edges = np.linspace(min(ends), max(ends) + 1e-6, 61)
    for (name, tally), colour in zip(sides.items(), ("#c2410c", "#0f766e"), strict=True):
        axes.stairs(np.diff(tally.below(edges)) / tally.total, edges, fill=True, alpha=0.6, color=colour, label=name)
    axes.set(title=_printable(result.condition), xlabel="Score", yticks=[])
    axes.margins(y=0.3)
    axes.spines["left"].set_visible(False)
    axes.legend(fontsize=8, loc="upper center", ncols=2)
    return _svg(axes)


def _matrix(matrix: PersonMatrix) -> str:
    axes = _axes(7.5, 6.6, (0.2, 0.22, 0.78, 0.75))
    image = axes.imshow(matrix.scores, cmap="viridis", interpolation="none")
    axes.grid(False)
    names = [_printable(name, 24) for name in matrix.names]
    axes.set_xticks(range(len(names)), names, rotation=90, fontsize=7)
    axes.set_yticks(range(len(names)), names, fontsize=7)
    axes.figure.colorbar(image, label="Mean score", shrink=0.7)
    return _svg(axes)
