import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from support import COLLINS, HOPPER, ROOT, covered, files_in, pixels, run


@pytest.fixture(scope="module")
def masked(tmp_path_factory):
    Image.fromarray(covered(COLLINS)).save(path := tmp_path_factory.mktemp("cli") / "masked.jpg")
    return path


def test_verify_exit_status_and_json(masked):
    results = [run("verify", masked, other, "--json") for other in (COLLINS, HOPPER, "missing.jpg")]
    answers = [json.loads(result.stdout) for result in results]
    assert [(result.returncode, answer["match"]) for result, answer in zip(results, answers, strict=True)] == [
        (0, True),
        (1, False),
        (2, None),
    ]
    assert answers[0].keys() >= {"score", "threshold", "fmr", "reason", "model", "faces"}
    assert [face["covering"] for face in answers[0]["faces"]] == ["mask", "none"]


@pytest.mark.parametrize("flags", [["--model", "nothing"], ["--fmr", "1e-12"], ["--as", "x"], ["--device", "cuda:7"]])
def test_an_error_is_never_a_non_match(flags):
    result = run("verify", COLLINS, HOPPER, "--json", *flags)
    assert (result.returncode, json.loads(result.stdout)["match"]) == (2, None)
    assert "Traceback" not in result.stderr


def test_embed_survives_bad_files(tmp_path, verifier):
    (tmp_path / "in" / "deep").mkdir(parents=True)
    shutil.copy(HOPPER, tmp_path / "in" / "deep" / "é.JPG")
    (tmp_path / "in" / "empty.png").touch()
    (tmp_path / "in" / "notes.txt").touch()
    assert run("embed", tmp_path / "in", COLLINS, "--out", tmp_path / "out.npz").returncode == 0
    with np.load(tmp_path / "out.npz") as saved:
        assert saved["paths"].tolist() == [str(tmp_path / "in" / "deep" / "é.JPG"), str(COLLINS)]
        assert np.array_equal(saved["embeddings"], verifier.embed([HOPPER, COLLINS]).embeddings)
        assert (saved["failed_paths"].tolist(), saved["failed_reasons"].tolist()) == (
            [str(tmp_path / "in" / "empty.png")],
            ["The file is empty."],
        )


def test_detect_draws_on_a_copy(tmp_path, masked):
    [face] = json.loads(run("detect", masked, "--json", "--draw", tmp_path / "marked.png").stdout)["faces"]
    x, y = map(round, face["landmarks"][0])
    assert (face["covering"], pixels(tmp_path / "marked.png")[y, x].tolist()) == ("mask", [255, 255, 255])
    assert run("detect", masked, "--draw", masked).returncode == 2


def test_gallery_commands(tmp_path, masked):
    gallery = "--gallery", tmp_path / "people.db"
    assert run("identify", masked, *gallery).returncode == 2
    assert not gallery[1].exists()
    (tmp_path / "staff" / "Eileen").mkdir(parents=True)
    for photo in (COLLINS, masked, HOPPER):
        shutil.copy(photo, tmp_path / "staff" / "Eileen")
    enrolled = run("enroll", tmp_path / "staff", *gallery)
    assert (enrolled.returncode, "hopper.jpg: It does not match" in enrolled.stderr) == (2, True)
    assert json.loads(run("gallery", "list", *gallery, "--json").stdout) == {"Eileen": 2}
    results = [run("identify", photo, *gallery, "--json") for photo in (masked, HOPPER)]
    assert [(result.returncode, json.loads(result.stdout)["name"]) for result in results] == [(0, "Eileen"), (1, None)]
    assert run("forget", "Eileen", *gallery).returncode == 0
    assert run("verify", masked, "--as", "Eileen", *gallery).returncode == 2


def test_models_lists_licence_and_status():
    models = {row["name"]: row for row in json.loads(run("models", "--json").stdout)}
    assert (models["sface"]["status"], models["buffalo_l"]["status"]) == ("ready", "not downloaded")
    assert "non-commercial" in models["buffalo_l"]["licence"]


@pytest.mark.parametrize(
    ("module", "arguments", "extra"),
    [
        ("torch", ["train", "arcface", "--data", ".", "--out", "out"], "train"),
        ("uvicorn", ["serve"], "service"),
        ("psycopg", ["gallery", "list", "--gallery", "postgresql:///faces"], "postgres"),
        ("onnxruntime", ["detect", str(COLLINS), "--device", "cuda"], "cuda"),
    ],
)
def test_a_missing_extra_names_its_install_command(tmp_path, module, arguments, extra):
    program = f"import sys; sys.modules[{module!r}] = None; from sameface.cli import main; main()"
    result = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True, cwd=tmp_path)
    assert (result.returncode, f"pip install '.[{extra}]'" in result.stderr) == (2, True)


def test_help_loads_nothing_heavy():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "sameface", "--help"], capture_output=True, text=True
    )
    assert "verify" in result.stdout
    assert not any(f" {module}\n" in result.stderr for module in ("numpy", "cv2", "rich.console"))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("enroll a.jpg a.jpg --gallery new.db", "is a path"),
        ("enroll ./people a.jpg --gallery new.db", "is a path"),
        ("embed a.jpg --out other.db", ".npz"),
        ("gallery export other.db --gallery people.db", "not a gallery export"),
        ("gallery export a.jpg --gallery people.db", "not a gallery export"),
        ("gallery import other.db --gallery people.db", "not a gallery export"),
        ("enroll Eileen a.jpg --gallery password=secret", "postgresql://"),
        ("bench scores people --fmr 1e-3 --out report", "do not apply"),
        ("detect other.db", "other.db: "),
        ("mask a.jpg --texture other.db --out masked", "other.db: "),
    ],
)
def test_a_slip_is_refused_and_changes_nothing(tmp_path, words, cause):
    (tmp_path / "people").mkdir()
    shutil.copy(COLLINS, tmp_path / "a.jpg")
    for name in ("people.db", "other.db"):
        shutil.copy(ROOT / "tests" / "fixtures" / "gallery-v1.db", tmp_path / name)
    before = files_in(tmp_path)
    result = run(*words.split(), cwd=tmp_path)
    assert (result.returncode, cause in result.stderr, files_in(tmp_path) == before) == (2, True, True), result.stderr


def test_an_export_can_be_piped_into_an_import(tmp_path):
    export = (ROOT / "tests" / "fixtures" / "gallery-v1.jsonl").read_text()
    result = run("gallery", "import", "/dev/stdin", "--gallery", tmp_path / "people.db", input=export)
    assert result.stdout == f"Imported {len(export.splitlines()) - 1} templates.\n"
