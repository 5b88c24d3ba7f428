"""Ctrl-C and a full disk leave the earlier output or none, never a part of one."""

import os
import shutil
import signal
import subprocess
import sys

import pytest
from support import COLLINS, ROOT, full_disk, run

from sameface.errors import ModelError
from sameface.models.cards import load_model


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "words",
    [
        ["embed", COLLINS, "--out", "old.npz"],
        ["detect", COLLINS, "--draw", "collins.jpg"],
        ["mask", COLLINS, "--out", "."],
        ["gallery", "export", "old.npz", "--gallery", "../people.db"],
    ],
    ids=lambda words: words[0],
)
def test_a_full_disk_keeps_the_earlier_file(tmp_path, words):
    shutil.copy(ROOT / "tests" / "fixtures" / "gallery-v1.db", tmp_path / "people.db")
    (out := tmp_path / "out").mkdir()
    earlier = dict.fromkeys(("old.npz", "collins.jpg"), b"earlier")
    for name, content in earlier.items():
        (out / name).write_bytes(content)
    result = run(*words, cwd=out, preexec_fn=full_disk(1000))
    assert (result.returncode, "File too large" in result.stderr, "Traceback" in result.stderr) == (2, True, False)
    assert files_in(out) == earlier


def test_a_full_disk_leaves_no_finished_or_mixed_benchmark(tmp_path):
    words = "bench", "pairs", ROOT / "examples" / "pairs.csv", "--out", tmp_path, "--no-cache"
    assert run(*words).returncode == 0
    result = run(*words, "--masked", preexec_fn=full_disk(20_000))
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)
    assert sorted(files_in(tmp_path)) == ["results.md", "results.tex", "scores.csv"]
    assert all(b"M-M" in content for content in files_in(tmp_path).values())


def test_a_full_disk_leaves_no_calibrated_model(tmp_path, people):
    result = run("calibrate", people, "--out", tmp_path, "--no-cache", preexec_fn=full_disk(20_000))
    assert (result.returncode, "File too large" in result.stderr) == (2, True)
    with pytest.raises(ModelError):
        load_model(tmp_path)


@pytest.mark.parametrize("words", [["embed"], ["bench", "folder"], ["calibrate"]], ids=lambda words: words[0])
def test_ctrl_c_leaves_nothing(tmp_path, people, words):
    program = [sys.executable, "-m", "sameface", *words, people, "--out", tmp_path / "out" / "result"]
    environment = os.environ | {"SAMEFACE_CACHE": str(tmp_path / "cache")}
    with subprocess.Popen(
        program,
        stderr=subprocess.PIPE,
        text=True,
        env=environment,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
    ) as process:
        next(line for line in process.stderr if line.startswith("Embedding"))
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert (process.returncode, files_in(tmp_path / "out")) == (130, {})
