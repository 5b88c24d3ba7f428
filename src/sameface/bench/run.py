"""A benchmark from start to finish."""

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from sameface.bench.outputs import clear_results, settings_digest, write_results
from sameface.bench.pictures import Pictures, hardest_pairs, person_matrix
from sameface.bench.results import Result
from sameface.bench.score_csv import score_file
from sameface.bench.scoring import Scorer
from sameface.datasets.protocol import Pairs, Protocol
from sameface.observe import Observations, Observer, Shot
from sameface.parallel import tracked
from sameface.verifier import Verifier

log = logging.getLogger("sameface")
MAX_CSV_PAIRS = 1_000_000


def bench(
    protocol: Protocol,
    verifiers: Sequence[Verifier],
    observer: Observer,
    out: Path,
    *,
    kind: str = "mask",
    all_scores: bool = False,
    faces: bool = True,
) -> dict[str, Any]:
    """Write the results, scores, tables and report to `out`, and return what `results.json` holds."""
    out.mkdir(parents=True, exist_ok=True)
    shots = [Shot(sample.source, kind if protocol.is_masked(i) else None) for i, sample in enumerate(protocol.samples)]
    seen = observer.observe(shots, [verifier.embedder for verifier in verifiers])
    scorers = {
        name: Scorer(protocol, seen, verifier) for name, verifier in zip(_names(verifiers), verifiers, strict=True)
    }
    clear_results(out)
    pairs_digest = _score(protocol, list(scorers.values()), out, all_scores)
    person = protocol.person
    work = [(name, scorer, condition) for name, scorer in scorers.items() for condition in protocol.conditions]
    results = [
        Result.of(name, condition, scorer.evidence[condition], person, decides=scorer.thresholds is not None)
        for name, scorer, condition in tracked(work, "Intervals", len(work), observer.progress)
    ]
    settings = {
        "protocol": protocol.name,
        "covering": None if protocol.first_masked is None else kind,
        "seed": observer.seed,
        "fmr": verifiers[0].fmr,
        "threshold": verifiers[0].threshold,
        "detector_and_aligner": observer.finder.id,
    }
    summary = {
        "settings": settings,
        "models": [_describe(name, verifier) for name, verifier in zip(scorers, verifiers, strict=True)],
        "hashes": {"settings": settings_digest(settings), "pairs": pairs_digest, "photos": seen.digest},
        "photos": _photo_counts(protocol, seen),
    }
    first = next(iter(scorers.values()))
    if first.undecidable:
        log.warning("Every pair is marked as a non-match in scores.csv: %s", first.undecidable)
    hardest = hardest_pairs(results[: len(protocol.conditions)], protocol, shots, observer if faces else None)
    return write_results(out, summary, results, Pictures(hardest, person_matrix(protocol, first)))


def _names(verifiers: Sequence[Verifier]) -> list[str]:
    names = [verifier.embedder.name for verifier in verifiers]
    return [name if names.count(name) == 1 else f"{name} ({number})" for number, name in enumerate(names, 1)]


def _score(protocol: Protocol, scorers: list[Scorer], out: Path, all_scores: bool) -> str:
    """Feed every pair to every scorer. Returns a digest of the pair list."""
    digest = hashlib.sha256(json.dumps([[sample.name for sample in protocol.samples], protocol.labels]).encode())
    keep = all_scores or sum(pairs.total() for pairs in protocol.pair_sets) <= MAX_CSV_PAIRS
    if not keep:
        log.warning(
            "There are over %s pairs, so scores.csv is left out. Pass --all-scores for it.", f"{MAX_CSV_PAIRS:,}"
        )
    names = ["scores.csv", *(f"scores-model-{number}.csv" for number in range(2, len(scorers) + 1))]
    with ExitStack() as files:
        writers = [files.enter_context(score_file(out / name, protocol)) if keep else None for name in names]
        for pairs in protocol.pair_sets:
            for array in pairs.arrays():
                digest.update(np.ascontiguousarray(array, np.int32).data)
            for block in pairs.blocks():
                for scorer, writer in zip(scorers, writers, strict=True):
                    scores, matches = scorer.add(block, listed=isinstance(pairs, Pairs) and protocol.name != "dfw")
                    if writer:
                        writer.write(block, scores, matches)
    return digest.hexdigest()


def _describe(name: str, verifier: Verifier) -> dict[str, Any]:
    cards = [member.model.card for member in verifier.embedder.members if member.model]
    files = [weights for card in cards for weights in (card.weights, card.unmasker, card.calibration) if weights]
    return {"name": name, "id": verifier.embedder.id, "sha256": [[weights.file, weights.sha256] for weights in files]}


def _photo_counts(protocol: Protocol, seen: Observations) -> dict[str, Any]:
    labelled = [(sample.covering.code, i) for i, sample in enumerate(protocol.samples) if sample.covering]
    right = sum(code == seen.covering[i] and not seen.failures[i] for code, i in labelled)
    return {
        "count": len(protocol.samples),
        "people": int(protocol.person.max()) + 1,
        "failed": [
            {"name": sample.name, "masked": protocol.is_masked(i), "reason": reason}
            for i, (sample, reason) in enumerate(zip(protocol.samples, seen.failures, strict=True))
            if reason
        ],
        "refused": dict(Counter(flaw.partition(":")[0].partition(".")[0] for flaw in seen.flaws if flaw)),
        "covering_correct": int(right) / len(labelled) if labelled else None,
    }
