import json

import numpy as np
import pytest
from support import COLLINS, run, write_people

from sameface import Verifier
from sameface.calibrate import fit
from sameface.calibrate.fit import Faces, evidence, fit_calibration
from sameface.calibration import Calibration
from sameface.errors import ModelError, SettingError
from sameface.types import unit

WORLD = np.random.default_rng(0).normal(size=(5, 64))


def sample(seed, people, population):
    """Population 1 is crowded: its people share a direction and vary in fewer. Each covering adds a direction too."""
    rng = np.random.default_rng(seed)
    identity = (
        rng.normal(size=(people, 64)) * np.where(np.arange(64) < (64, 20)[population], 1, 0.3)
        + 0.6 * population * WORLD[4]
    )
    person, covering = np.arange(people).repeat(6), np.tile([0, 0, 1, 1, 2, 2], people)
    raw = unit(
        identity[person] + 0.4 * rng.normal(size=(len(person), 64)) + 0.4 * WORLD[covering] * (covering > 0)[:, None]
    )
    offset = 10_000 * population
    return Faces(
        raw.astype("f"), covering, person + offset, np.arange(len(person)) + offset, np.full(len(person), population)
    )


@pytest.fixture(scope="module")
def calibration():
    return fit_calibration(Faces(*map(np.concatenate, zip(sample(1, 300, 0), sample(2, 80, 1), strict=True))))


@pytest.mark.parametrize("fmr", [1e-2, 1e-3, 3e-4])
def test_the_rate_holds_on_unseen_people_of_the_hardest_population(calibration, fmr):
    rates = []
    for population in (0, 1):
        faces = sample(3, 400, population)
        faces = faces._replace(raw=calibration.normaliser(faces.raw, faces.covering))
        for (_, first, second), a, b, distinct in fit.covering_pairs(faces):
            impostors = (a.raw @ b.raw.T)[distinct & (a.person[:, None] != b.person)]
            rates.append((impostors >= calibration.thresholds_at(fmr)[first, second]).mean())
    assert fmr / 5 < max(rates) < 3 * fmr


def test_cross_fitting_scores_every_impostor_pair_once():
    faces = sample(1, 23, 0)
    found = [scores for _, scores in fit._cross_fitted(faces, True)]
    expected = (faces.raw @ faces.raw.T)[np.triu(faces.person[:, None] != faces.person)]
    assert np.allclose(np.sort(np.concatenate(found)), np.sort(expected), atol=1e-5)


def test_many_photos_of_few_people_are_little_evidence():
    faces = sample(1, 10, 0)
    assert (evidence(faces, 0, 0), evidence(faces, 0, 1)) == (45 * 4, 90 * 4)
    assert evidence(faces.where(np.arange(60).repeat(50)), 0, 0) == 45 * 10


def test_thresholds_keep_rising_past_the_data(calibration):
    thresholds = np.array([calibration.thresholds_at(10.0**-power) for power in np.arange(1, 7, 0.1)])
    assert (np.diff(thresholds, axis=0) >= 0).all()
    with pytest.raises(SettingError, match="down to"):
        calibration.check_supports(calibration.lowest_fmr / 2)


def test_a_damaged_calibration_file_is_refused(calibration, tmp_path):
    calibration.save(path := tmp_path / "calibration.npz")
    assert np.array_equal(Calibration.load(path).thresholds, calibration.thresholds)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(ModelError):
        Calibration.load(path)


@pytest.mark.parametrize("model", ["sface", "score:sface=1"])
def test_calibrate_writes_a_card_that_verify_loads(people, tmp_path, model):
    result = run("calibrate", people, "--out", tmp_path, "--model", model)
    assert result.returncode == 0, result.stderr
    assert "too small for the default rate" in result.stderr
    check = json.loads((tmp_path / "check.json").read_text())
    assert check["people"] + check["held_out_people"] == 40
    assert check["check"]
    assert "supports" in Verifier(tmp_path).verify(COLLINS, COLLINS).reason
    verdict = Verifier(tmp_path, fmr=1e-2).verify(people / "p000" / "0.jpg", people / "p000" / "1.jpg")
    assert verdict.match is True
    assert verdict.threshold != Verifier(fmr=1e-2).verify(COLLINS, COLLINS).threshold


def test_too_few_people_are_refused(tmp_path):
    result = run("calibrate", write_people(tmp_path / "people", 5, 2), "--out", tmp_path / "out")
    assert (result.returncode, "too small" in result.stderr) == (2, True)
    assert not (tmp_path / "out").exists()
