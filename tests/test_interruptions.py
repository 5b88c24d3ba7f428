"""Ctrl-C and a full disk leave the earlier output or none, never a part of one."""

import os
import shutil
import signal
import subprocess
import sys

import pytest
from support import COLLINS, ROOT, files_in, full_disk, run

from sameface.errors import ModelError, OutputError
from sameface.files import write_text
from sameface.models.cards import load_model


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
    earlier = dict.fromkeys(("old.npz", "collins.jpg"), b'"sameface_gallery"')
    for name, content in earlier.items():
        (out / name).write_bytes(content)
    result = run(*words, cwd=out, preexec_fn=full_disk(1000))
    assert (result.returncode, "File too large" in result.stderr, "Traceback" in result.stderr) == (2, True, False)
    assert any(f"{name} cannot be written" in result.stderr for name in earlier)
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
    program = [sys.executable, "-m", "sameface", *words, people, "--out", tmp_path / "out" / "result.npz"]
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


@pytest.mark.parametrize("words", [["verify", COLLINS, COLLINS, "--json"], ["models"]], ids=lambda words: words[0])
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_output_that_cannot_be_delivered_is_never_a_verdict(words, unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    program, environment = [sys.executable, "-m", "sameface", *words], os.environ | {"PYTHONUNBUFFERED": unbuffered}
    result = subprocess.run(program, stdout=writer, stderr=subprocess.PIPE, text=True, env=environment)
    os.close(writer)
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)


def test_the_exit_status_alone_is_enough():
    assert run("verify", COLLINS, COLLINS, preexec_fn=lambda: os.closerange(1, 3)).returncode == 0


def test_an_output_never_replaces_a_link_or_a_pipe(tmp_path):
    (tmp_path / "link").symlink_to("real")
    (tmp_path / "real").touch()
    os.mkfifo(tmp_path / "pipe")
    for place in (tmp_path / "link", tmp_path / "pipe", tmp_path, tmp_path / "real" / "below"):
        with pytest.raises(OutputError, match=f"{place.name} cannot be written"):
            write_text(place, "new")
