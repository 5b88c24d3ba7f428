"""A benchmark of another system, from its score files."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sameface.bench.outputs import clear_results, settings_digest, write_results
from sameface.bench.pictures import Pictures
from sameface.bench.results import Result
from sameface.bench.scoring import Evidence
from sameface.datasets.protocol import BLOCK
from sameface.datasets.score_files import read_scores
from sameface.files import sha256
from sameface.types import Ints

log = logging.getLogger("sameface")
_RESAMPLED_GROUPS = 60_000


def bench_scores(
    genuine: Path, impostor: Path, out: Path, threshold: float | None = None, *, distances: bool = False
) -> dict[str, Any]:
    """The same results from another system's scores. Their people are unknown, so intervals resample pairs."""
    evidence, sign = Evidence(), -1 if distances else 1
    for stream, path, errors in (
        (evidence.genuine, genuine, "false_non_matches"),
        (evidence.impostor, impostor, "false_matches"),
    ):
        scores = read_scores(path)
        scores = np.where(np.isinf(scores), -np.inf, sign * scores)
        evidence.counts["failed"] += int(np.isinf(scores).sum())
        if threshold is not None:
            evidence.counts[errors] = int(((scores >= sign * threshold) == (stream is evidence.impostor)).sum())
        for start in range(0, len(scores), BLOCK):
            stream.add(scores[start : start + BLOCK], partial(_own_groups, 2 * start + (stream is evidence.impostor)))
    result = Result.of("scores", "all", evidence, np.arange(_RESAMPLED_GROUPS), decides=threshold is not None)
    if result.metrics["auc"] < 0.5:
        log.warning("Impostors outscore genuine pairs. Check the order of the files, or pass --distances.")
    settings = {"protocol": "scores", "threshold": threshold, "distances": distances}
    hashes = {"settings": settings_digest(settings), "genuine": sha256(genuine), "impostor": sha256(impostor)}
    clear_results(out, [genuine, impostor])
    return write_results(out, {"settings": settings, "hashes": hashes}, [result], Pictures([], None))


def _own_groups(first: int, positions: Ints) -> tuple[Ints, Ints]:
    """Each pair is its own person, up to as many as a resample can afford. The two files' people alternate."""
    group = (first + 2 * positions) % _RESAMPLED_GROUPS
    return group, group
