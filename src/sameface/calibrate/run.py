"""From folders of people to a folder that `--model` loads."""

import json
import logging
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from sameface.calibrate.fit import COVERING_PAIRS, Faces, capped, covering_pairs, evidence, fit_calibration
from sameface.calibration import RATES, Calibration
from sameface.datasets.people import Sample, is_held_out, read_sets
from sameface.datasets.protocol import codes, pair_label
from sameface.embedder import Embedder
from sameface.errors import DataError, SettingError
from sameface.files import replacing, sha256, write_text
from sameface.metrics.roc import MIN_FALSE_MATCHES
from sameface.models.cards import BUILTIN, CARD_FILE, Weights, save_record
from sameface.models.ensembles import ENSEMBLE_FILE, find_ensemble
from sameface.models.store import checked
from sameface.observe import Observer, Shot
from sameface.types import COVERINGS, Covering

log = logging.getLogger("sameface")
TOLERANCE = 3  # times the rate asked for
_MAX_PHOTOS = 20  # of one person with one covering


def calibrate(
    folders: Sequence[Path], out: Path, embedder: Embedder, observer: Observer, held_out: float = 0.25
) -> dict[str, Any]:
    """Each data set is a population, and the thresholds hold for the hardest. Returns the self-check."""
    if not 0 < held_out < 1:
        raise SettingError(f"The share of people held out must be between 0 and 1, not {held_out}.")
    sets = {str(path): samples for folder in folders for path, samples in read_sets(folder).items()}
    return calibrate_people(sets, out, embedder, observer, held_out)


def calibrate_people(
    sets: Mapping[str, Sequence[Sample]], out: Path, embedder: Embedder, observer: Observer, held_out: float
) -> dict[str, Any]:
    faces, unseen = observe_people(list(sets.values()), embedder, observer, held_out)
    calibration = fit_calibration(capped(faces.where(~unseen)), identity=len(embedder.members) > 1)
    report = {
        "lowest_fmr": calibration.lowest_fmr,
        "people": len(np.unique(faces.person[~unseen])),
        "held_out_people": len(np.unique(faces.person[unseen])),
        "held_out_share": held_out,
        "check": _check(calibration, capped(faces.where(unseen)), [Path(name).resolve().name for name in sets]),
    }
    if held_out and not report["check"]:
        log.warning("Too few people were held out to check the calibration. Add people.")
    write_calibrated(out, embedder, calibration)
    write_text(out / "check.json", json.dumps(report, indent=2) + "\n")
    return report


def observe_people(
    sets: Sequence[Sequence[Sample]], embedder: Embedder, observer: Observer, held_out: float
) -> tuple[Faces, np.ndarray]:
    """The usable faces, each bare one also in a synthetic mask and sunglasses, and which are held out."""
    photos = [(population, sample) for population, samples in enumerate(sets) for sample in _some_of_each(samples)]
    plain = observer.observe([Shot(sample.source) for _, sample in photos], [embedder])
    bare = np.flatnonzero(plain.usable(embedder) & (plain.covering == Covering.NONE.code))
    if not len(bare):
        raise DataError("The data has no usable photo of a bare face.")
    shots = [Shot(photos[index][1].source, kind) for kind in ("mask", "sunglasses") for index in bare]
    dressed = observer.observe(shots, [embedder])
    photo = np.concatenate([np.arange(len(photos)), bare, bare])
    covering = np.concatenate([plain.covering, dressed.covering])
    raw = np.concatenate([plain.raw(embedder), dressed.raw(embedder)])
    raw = (
        embedder.normalise(raw, covering) if len(embedder.members) > 1 else embedder.members[0].unmasked(raw, covering)
    )
    person = codes((population, sample.person) for population, sample in photos)[photo]
    faces = Faces(raw, covering, person, photo, np.array([population for population, _ in photos])[photo])
    usable = np.concatenate([plain.usable(embedder), dressed.usable(embedder) & (dressed.covering > 0)])
    unseen = np.array([is_held_out(sample.person, held_out) for _, sample in photos])[photo]
    return faces.where(usable), unseen[usable]


def write_calibrated(out: Path, embedder: Embedder, calibration: Calibration) -> None:
    """The card goes last, and names its files by hash, so that a half-written folder is never trusted."""
    calibration.save(out / "calibration.npz")
    file = Weights(file="calibration.npz", sha256=sha256(out / "calibration.npz"))
    if ensemble := find_ensemble(embedder.spec):
        members = {
            name if (BUILTIN / name) in BUILTIN.iterdir() else os.path.abspath(name): weight
            for name, weight in ensemble.members.items()
        }
        save_record(msgspec.structs.replace(ensemble, members=members, calibration=file), out / ENSEMBLE_FILE)
        return
    if (model := embedder.members[0].model) is None:
        raise SettingError("Only a model with a card can be written as one.")
    own = {}
    for name, weights in (("weights", model.card.weights), ("unmasker", model.card.unmasker)):
        if weights and not weights.hub:
            own[name] = copy = msgspec.structs.replace(weights, file=Path(weights.file).name)
            with replacing(out / copy.file) as scratch:
                shutil.copyfile(checked(model, weights), scratch)
    extract = {
        f"{rate:.0e}": {pair_label(COVERINGS[a], COVERINGS[b]): round(float(table[a, b]), 4) for a, b in COVERING_PAIRS}
        for rate, table in zip(RATES[::4], calibration.thresholds[::4], strict=False)
    }
    save_record(msgspec.structs.replace(model.card, calibration=file, thresholds=extract, **own), out / CARD_FILE)


def _some_of_each(samples: Sequence[Sample]) -> list[Sample]:
    groups: dict[tuple[str, Covering | None], list[Sample]] = {}
    for sample in samples:
        groups.setdefault((sample.person, sample.covering), []).append(sample)
    return [sample for group in groups.values() for sample in group[:: -(-len(group) // _MAX_PHOTOS)]]


def _check(calibration: Calibration, faces: Faces, names: Sequence[str]) -> list[dict[str, Any]]:
    """Error rates on the held-out people, at the lowest decade that each group of pairs can test."""
    rows = []
    faces = faces._replace(raw=calibration.normaliser(faces.raw, faces.covering))
    for (population, first, second), a, b, distinct in covering_pairs(faces):
        pairs = evidence(faces.where(faces.population == population), first, second)
        if not (rates := [r for r in RATES[: len(calibration.thresholds) : 4] if r * pairs >= MIN_FALSE_MATCHES]):
            continue
        matched = a.raw @ b.raw.T >= calibration.thresholds_at(rates[-1])[first, second]
        same = a.person[:, None] == b.person
        fmr = float(matched[distinct & ~same].mean())
        rows.append({
            "set": names[population],
            "coverings": pair_label(COVERINGS[first], COVERINGS[second]),
            "asked_fmr": float(f"{rates[-1]:.0e}"),
            "fmr": fmr,
            "fnmr": float(1 - matched[distinct & same].mean()) if (distinct & same).any() else None,
            "impostor_pairs": int((distinct & ~same).sum()),
            "holds": bool(fmr <= TOLERANCE * rates[-1]),
        })  # fmt: skip
    return rows
