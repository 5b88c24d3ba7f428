"""One suite for both databases, then what only a file can suffer."""

import dataclasses
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest
from support import COLLINS, HOPPER, covered, full_disk, headshot

from sameface import Gallery, Verifier
from sameface.embedder import Embedder
from sameface.errors import (
    DataError,
    EnrolmentError,
    GalleryError,
    ModelMismatchError,
    SettingError,
    UnknownPersonError,
)
from sameface.gallery.store import Store
from sameface.types import unit

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    return str(tmp_path / "people.db") if request.param == "sqlite" else request.getfixturevalue("postgres_url")


@pytest.fixture
def gallery(location, verifier):
    with Gallery(location, verifier) as opened:
        yield opened


@pytest.fixture(scope="module")
def stranger(verifier):
    """Makes templates that belong to nobody."""
    template = verifier.template(HOPPER)
    return lambda seed: dataclasses.replace(
        template, raw=unit(np.random.default_rng(seed).normal(size=128).astype("f"))
    )


def test_enrol_bare_and_be_recognised_masked(gallery, verifier):
    assert gallery.enroll("Eileen", COLLINS).total == 1
    own, other = gallery.verify(covered(COLLINS), "Eileen"), gallery.verify(covered(HOPPER), "Eileen")
    direct = verifier.verify(covered(COLLINS), COLLINS)
    assert (own.match, other.match) == (True, False)
    assert (own.score, own.threshold) == pytest.approx((direct.score, direct.threshold), abs=1e-5)
    assert [(found.name, found.match) for found in map(gallery.identify, (covered(COLLINS), HOPPER, b"junk"))] == [
        ("Eileen", True),
        (None, False),
        (None, None),
    ]
    with pytest.raises(UnknownPersonError):
        gallery.verify(COLLINS, "Grace")


def test_thresholds_tighten_with_the_number_of_comparisons(gallery, verifier, stranger):
    gallery.enroll("many", [stranger(seed) for seed in range(10)], force=True)
    tenth = verifier.verify(COLLINS, HOPPER, fmr=1e-4).threshold
    assert gallery.verify(COLLINS, "many", fmr=1e-3).threshold == pytest.approx(tenth)
    gallery.enroll("more", [stranger(seed) for seed in range(10, 100)], force=True)
    assert gallery.identify(COLLINS, fmr=1e-2).threshold == pytest.approx(tenth)
    assert gallery.identify(COLLINS, fmr=1e-5).threshold > gallery.identify(COLLINS).threshold > tenth


def test_search_is_exact_across_blocks(gallery, verifier, stranger, monkeypatch):
    monkeypatch.setattr("sameface.gallery.index._BLOCK", 8)
    monkeypatch.setattr("sameface.gallery.store._PAGE", 7)
    templates = [verifier.adopt(stranger(seed)) for seed in range(60)]
    for number, template in enumerate(templates[:50]):
        gallery.enroll(str(number), template)
    assert [gallery.identify(template).name for template in templates[:50]] == list(map(str, range(50)))
    for probe in templates[50:]:
        assert gallery.identify(probe).score == pytest.approx(
            max(probe.embedding @ t.embedding for t in templates[:50]), abs=1e-5
        )


@pytest.mark.parametrize("seed", range(2))
def test_search_is_exact_among_templates_closer_than_its_rounding(tmp_path, verifier, stranger, seed):
    rng, embedder = np.random.default_rng(seed), verifier.embedder
    centre = stranger(seed).raw
    raw, covering = unit(centre + 2e-3 * rng.normal(size=(1500, 128))).astype("f"), rng.integers(3, size=1500)
    with Store(tmp_path / "people.db", create=True).rows(write=True) as rows:
        rows.add(("one person", code, row) for code, row in zip(covering.tolist(), raw, strict=True))
    with Gallery(tmp_path / "people.db", verifier) as gallery:
        for probe in (verifier.adopt(stranger([seed, number])) for number in range(30)):
            scores = embedder.normalise(raw, covering) @ probe.embedding
            best = (scores - verifier.rule(comparisons=1500)[0][0, covering]).argmax()
            assert gallery.identify(probe).score == pytest.approx(scores[best], abs=2e-6)


def test_a_second_person_just_over_the_threshold_is_not_missed(tmp_path, verifier, stranger):
    probe = verifier.adopt(stranger(0))
    for seed in range(1, 9):
        other = verifier.adopt(dataclasses.replace(probe, raw=unit(probe.raw + stranger(seed).raw)))
        for step, name in ((-1e-5, None), (1e-5, "A")):
            strict = Verifier(verifier.embedder, threshold=float(probe.embedding @ other.embedding) + step)
            with Gallery(tmp_path / f"{seed}.db", strict) as gallery:
                gallery.enroll("A", probe, force=True)
                gallery.enroll("B", other, force=True)
                assert gallery.identify(probe).name == name


def test_enrolment_refuses_another_person_unless_forced(gallery):
    gallery.enroll("Eileen", [COLLINS, COLLINS])
    with pytest.raises(EnrolmentError, match="Photo 2: It does not match"):
        gallery.enroll("Eileen", [covered(COLLINS), HOPPER])
    with pytest.raises(EnrolmentError):
        gallery.enroll("Nobody knows which", [COLLINS, HOPPER], partial=True)
    assert gallery.people() == {"Eileen": 1}
    assert list(gallery.enroll("Grace", [COLLINS, HOPPER, covered(HOPPER)], partial=True).refused) == [0]
    assert gallery.enroll("Eileen", HOPPER, force=True).total == 2


def test_a_poor_face_is_neither_enrolled_nor_named(gallery):
    with pytest.raises(EnrolmentError, match="too small"):
        gallery.enroll("Eileen", headshot(COLLINS, 44), force=True)
    gallery.enroll("Eileen", COLLINS)
    hidden = covered(COLLINS, "surgical+sunglasses")
    assert (gallery.verify(hidden, "Eileen").match, gallery.identify(hidden).name) == (None, None)


def test_a_face_that_matches_two_people_gets_no_name(gallery):
    assert "empty" in gallery.identify(COLLINS).reason
    gallery.enroll("Eileen", COLLINS)
    gallery.enroll("Twin", covered(COLLINS, "cap"))
    found = gallery.identify(covered(COLLINS))
    assert (found.name, found.match) == (None, None)


def test_names_stay_text(gallery):
    name = "Zoë'); DROP TABLE sameface_templates; -- ? %s"
    gallery.enroll(name, COLLINS)
    assert gallery.identify(COLLINS).name == name
    assert gallery.forget(" " + name.replace("ë", "e\u0308").replace(" ", "\xa0")) == 1
    for bad in ("", "a\0b", "x" * 201):
        with pytest.raises(SettingError):
            gallery.enroll(bad, COLLINS)


def test_a_replica_sees_enrolments_and_erasures_at_once(gallery, location, verifier, stranger):
    with Gallery(location, verifier, create=False) as replica:
        for name, photo in (("Grace", HOPPER), ("Eileen", COLLINS)):
            gallery.enroll(name, photo)
            assert replica.identify(photo).name == name
        gallery.forget("Eileen")
        gallery.enroll("Other", stranger(1))
        assert [replica.identify(photo).name for photo in (HOPPER, stranger(1), COLLINS)] == ["Grace", "Other", None]


def test_concurrent_writers_lose_nothing(location, verifier, stranger):
    def write(writer):
        with Gallery(location, verifier) as own:
            for number in range(8):
                own.enroll(f"{writer}-{number}", stranger([writer, number]))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    with Gallery(location) as gallery:
        assert len(gallery.people()) == 32


def test_a_new_calibration_is_taken_and_a_new_recogniser_refused(gallery, location):
    gallery.enroll("Eileen", COLLINS)
    plain, other = Embedder.load("sface"), Embedder.load("sface")
    plain.members[0].calibration, other.members[0].id = None, "other"
    with Gallery(location, Verifier(plain)) as reopened:
        assert reopened.verify(COLLINS, "Eileen").score == pytest.approx(1, abs=1e-5)
    with pytest.raises(ModelMismatchError, match="Use sface"):
        Gallery(location, Verifier(other))


def test_export_and_import_are_lossless_whole_and_repeatable(gallery, tmp_path):
    with Gallery(tmp_path / "source.db", gallery.verifier) as source:
        source.enroll("Zoë", [COLLINS, covered(COLLINS)])
        source.enroll("Grace", HOPPER)
        source.export(tmp_path / "all.jsonl")
    (tmp_path / "cut.jsonl").write_bytes(b"".join((tmp_path / "all.jsonl").read_bytes().splitlines(True)[:-1]))
    with pytest.raises(DataError, match="cut short"):
        gallery.import_(tmp_path / "cut.jsonl")
    assert gallery.people() == {}
    assert [gallery.import_(tmp_path / "all.jsonl") for _ in range(2)] == [3, 0]
    gallery.export(tmp_path / "again.jsonl")
    assert (tmp_path / "again.jsonl").read_bytes() == (tmp_path / "all.jsonl").read_bytes()
    gallery.forget("Grace")
    gallery.enroll("Grace", COLLINS)
    with pytest.raises(DataError, match="already enrolled"):
        gallery.import_(tmp_path / "all.jsonl")


def test_a_missing_gallery_is_not_created_by_reading(location):
    with pytest.raises(GalleryError, match="no gallery"):
        Gallery(location, create=False)


WRITER = """
import dataclasses, sys, numpy as np, sameface
gallery = sameface.Gallery(sys.argv[1])
template = gallery.verifier.template(sys.argv[2])
for number in range(2000):
    rows = np.random.default_rng(number).normal(size=(3, 128)).astype("f") / 11
    gallery.enroll(str(number), [dataclasses.replace(template, raw=row) for row in rows], force=True)
    print(number, flush=True)
"""


def test_a_kill_loses_no_acknowledged_enrolment(location):
    with subprocess.Popen(
        [sys.executable, "-c", WRITER, location, HOPPER], stdout=subprocess.PIPE, text=True
    ) as writer:
        acknowledged = [writer.stdout.readline().strip() for _ in range(25)]
        writer.kill()
        acknowledged += writer.stdout.read().split()
    with Gallery(location) as gallery:
        people = gallery.people()
    assert set(acknowledged) <= set(people)
    assert set(people.values()) == {3}


def test_a_full_disk_gives_an_error_and_no_damage(tmp_path):
    path = tmp_path / "people.db"
    result = subprocess.run(
        [sys.executable, "-c", WRITER, path, HOPPER], capture_output=True, text=True, preexec_fn=full_disk(100_000)
    )
    assert "GalleryError" in result.stderr
    with Gallery(path) as gallery:
        assert set(gallery.people()) == set(result.stdout.split()) != set()
    assert sqlite3.connect(path).execute("PRAGMA integrity_check").fetchone() == ("ok",)


def test_forget_leaves_no_bytes_and_the_file_is_private(tmp_path, verifier, stranger):
    with Gallery(tmp_path / "people.db", verifier) as gallery:
        for number in range(120):
            gallery.enroll(f"person-{number * 37 % 120:03d}", stranger(number * 37 % 120))
        for number in range(0, 120, 9):
            traces = f"person-{number:03d}".encode(), stranger(number).raw.tobytes()[100:132]
            assert all(trace in (tmp_path / "people.db").read_bytes() for trace in traces)
            gallery.forget(f"person-{number:03d}")
            assert not any(trace in file.read_bytes() for trace in traces for file in tmp_path.iterdir())
        with pytest.raises(SettingError):
            gallery.export(tmp_path / "people.db")
    assert (tmp_path / "people.db").stat().st_mode & 0o077 == 0


def test_other_files_are_left_alone(tmp_path):
    shutil.copy(COLLINS, tmp_path / "photo.jpg")
    sqlite3.connect(tmp_path / "other.db").executescript("CREATE TABLE notes (text)")
    for path in (tmp_path / "photo.jpg", tmp_path / "other.db"):
        before = path.read_bytes()
        with pytest.raises(GalleryError):
            Gallery(path)
        assert path.read_bytes() == before


@pytest.mark.parametrize("password", ["hunter2", "a/hunter2", "a@hunter2", "1/hunter2"])
def test_a_password_is_never_shown(tmp_path, password):
    with pytest.raises(GalleryError) as raised:
        Gallery(f"postgresql://user:{password}@{quote(str(tmp_path), safe='')}/faces?host={tmp_path}")
    assert "hunter2" not in str(raised.value)


def test_forget_says_so_when_a_reader_keeps_the_write_ahead_log(tmp_path, verifier, monkeypatch):
    monkeypatch.setattr("sameface.gallery.sqlite._WAIT_SECONDS", 0.1)
    with Gallery(tmp_path / "people.db", verifier) as gallery:
        other = sqlite3.connect(tmp_path / "people.db", isolation_level=None)
        other.execute("PRAGMA journal_mode = WAL")
        gallery.enroll("Eileen", COLLINS)
        other.execute("BEGIN")
        other.execute("SELECT * FROM sameface_templates").fetchall()
        with pytest.raises(GalleryError, match="traces may remain"):
            gallery.forget("Eileen")


@pytest.mark.parametrize("name", ["gallery-v1.db", "gallery-v1.jsonl"])
def test_files_of_the_first_release_still_open(tmp_path, verifier, name):
    if name.endswith(".db"):
        shutil.copy(FIXTURES / name, tmp_path / "people.db")
    with Gallery(tmp_path / "people.db", verifier) as gallery:
        if name.endswith(".jsonl"):
            gallery.import_(FIXTURES / name)
        assert gallery.people() == {"Eileen Collins": 2, "Grace Hopper": 1}
        assert gallery.identify(covered(HOPPER)).name == "Grace Hopper"


def test_a_running_search_notices_a_restored_backup(tmp_path, verifier, stranger):
    with Gallery(tmp_path / "backup.db", verifier) as backup:
        for seed in range(3):
            backup.enroll(f"early {seed}", stranger(seed))
    with Gallery(tmp_path / "people.db", verifier) as gallery:
        for seed in range(3, 6):
            gallery.enroll(f"late {seed}", stranger(seed))
        assert gallery.identify(stranger(3)).name == "late 3"
        sqlite3.connect(tmp_path / "backup.db").backup(sqlite3.connect(tmp_path / "people.db"))
        assert [gallery.identify(stranger(seed)).name for seed in range(4)] == ["early 0", "early 1", "early 2", None]
