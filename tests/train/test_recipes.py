import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from support import COLLINS, covered, encoded, morph_photo, write_records
from two_ranks import loss_and_gradients

from sameface import Verifier
from sameface.errors import SettingError
from sameface.finder import FaceFinder
from sameface.train import run
from sameface.train.recipe import Job
from sameface.train.scenes import compose_scene
from sameface.train.teacher import label_faces

SMALL = {"held_out": 0.45, "batch_size": 12, "validate_every": 1000}


def trained(name, data, out, **settings):
    """Trains without the export, which other tests cover."""
    trainer = run.prepare(name, Job(data if isinstance(data, tuple) else (data,), out), **SMALL | settings)
    trainer.recipe.export = lambda: None
    trainer.run()
    return trainer


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    torch.set_num_threads(1)
    monkeypatch.setattr("sameface.train.held_out._VALIDATION_PHOTOS", 32)
    monkeypatch.setattr("sameface.train.recognition._PHOTOS_PER_CENTRE", 2)
    monkeypatch.setattr("sameface.train.recipes.retinaface._VALIDATION_SCENES", 20)


@pytest.mark.parametrize("name", ["arcface", "disguise", "maskinv", "focusface"])
def test_each_recipe_brings_unseen_masked_faces_closer_to_their_owners(name, people, tmp_path):
    trainer = trained(
        name,
        people,
        tmp_path,
        steps=14,
        covering="mask",
        mask_probability=0.8,
        batch_size=6 if name == "focusface" else 12,
    )
    before, after = trainer.history
    assert after["masked_separation"] > before["masked_separation"]
    assert list((tmp_path / "tensorboard").iterdir())


@pytest.mark.parametrize("loss", ["cosface", "elasticface", "sphereface", "center", "marginal"])
def test_each_other_loss_falls_on_a_batch(loss, people, tmp_path):
    trainer = run.prepare(
        "arcface", Job((people,), tmp_path), **SMALL, loss=loss, trained_layers=(0.9, 1), warmup=0, mask_probability=1
    )
    batch = {
        key: torch.from_numpy(value)
        for key, value in trainer.recipe.load(np.arange(0, 40, 5), np.random.default_rng(0)).items()
    }
    losses = [sum(trainer.train_step(batch).values()).item() for _ in range(4)]
    assert losses[-1] < losses[0]


def test_the_teacher_sees_the_clean_face_with_the_same_flip(people, tmp_path):
    recipe = run.prepare(
        "maskinv", Job((people,), tmp_path), **SMALL, mask_probability=1, degrade_probability=0, covering="mask"
    ).recipe
    batch = recipe.load(np.arange(12), np.random.default_rng(0))
    difference = np.abs(batch["clean"].astype(int) - batch["covered"])
    assert difference[:, :25].max() == 0
    assert difference[:, 85:100, 45:65].mean() > 25


def test_a_mirrored_teacher_gives_each_photo_its_own_target(people, tmp_path):
    recipe = run.prepare("maskinv", Job((people,), tmp_path), **SMALL, mirrored_teacher=True).recipe
    clean = torch.from_numpy(recipe.load(np.arange(0, 40, 8), np.random.default_rng(0))["clean"])
    expected = recipe._teach(clean) + recipe._teach(clean.flip(2))
    assert torch.cosine_similarity(recipe._targets[0:40:8], expected).min() > 0.999


def test_eum_learns_and_its_folder_verifies_at_once(people, tmp_path):
    trainer = run.train("eum", Job((people,), tmp_path), None, SMALL | {"steps": 60, "batch_size": 64})
    assert trainer.history[-1]["masked_to_bare_cosine"] > trainer.history[0]["masked_to_bare_cosine"]
    verifier = Verifier(tmp_path, fmr=0.05)
    assert verifier.verify(people / "p000" / "0.jpg", people / "p000" / "1.jpg").match is True
    raw = np.array([verifier.template(photo).raw for photo in (COLLINS, covered(COLLINS))])
    changed = verifier.embedder.members[0].unmasked(raw, np.array([0, 1]))
    assert [np.array_equal(*pair) for pair in zip(raw, changed, strict=True)] == [True, False]


def test_the_aligner_learns_and_loads(people, tmp_path):
    trainer = run.train(
        "aligner",
        Job((people,), tmp_path),
        None,
        SMALL | {"steps": 120, "batch_size": 16, "held_out": 0.1, "clutter": 0.1},
    )
    assert trainer.history[-1]["landmark_error_px"] < 0.4 * trainer.history[0]["landmark_error_px"]
    assert FaceFinder.load(aligner=tmp_path).id != FaceFinder.load().id


def test_retinaface_learns_from_wider_labels(people, tmp_path):
    faces, lines = label_faces(Job((people,), tmp_path)), ["# missing.jpg", "1 1 20 20"]
    (tmp_path / "images").mkdir()
    for number in range(80):
        scene = compose_scene(faces, 192, np.random.default_rng(number))
        Image.fromarray(scene.pixels).save(tmp_path / "images" / f"{number}.jpg")
        lines.append(f"# {number}.jpg")
        for box, points in zip(scene.boxes, scene.landmarks, strict=True):
            lines.append(" ".join(map(str, [*box[:2], *(box[2:] - box[:2]), *np.c_[points, [0] * 5].ravel(), 1])))
    (tmp_path / "label.txt").write_text("\n".join(lines))
    before, after = trained(
        "retinaface",
        tmp_path / "label.txt",
        tmp_path / "out",
        steps=160,
        side=128,
        batch_size=8,
        learning_rate=3e-3,
        held_out=0.2,
    ).history
    assert after["ap"] > before["ap"] + 0.1


def test_sets_merge_and_corrupt_images_are_skipped(people, tmp_path, caplog):
    crops = [([n], encoded(morph_photo(100 + n, take)[40:152, 40:152], "JPEG")) for n in range(6) for take in range(2)]
    write_records(tmp_path / "train.rec", [*crops, *(([n], b"junk") for n in range(6))])
    shutil.copytree(people / "p000", tmp_path / "more" / "p000")
    (tmp_path / "more" / "p000" / "bad.jpg").write_bytes(b"junk")
    recipe = trained(
        "arcface",
        (tmp_path / "train.rec", tmp_path / "more", people),
        tmp_path / "out",
        steps=2,
        trained_layers=(0.9, 1),
    ).recipe
    assert recipe.faces.person.max() + 1 == 6 + 1 + 40
    assert "bad.jpg" in caplog.text
    assert "train.rec at byte" in caplog.text


@pytest.mark.parametrize("workers", [0, 1])
def test_a_stopped_run_resumes_to_the_same_result(people, tmp_path, workers):
    settings = SMALL | {
        "steps": 7,
        "batch_size": 8,
        "checkpoint_every": 2,
        "workers": workers,
        "trained_layers": (0.9, 1),
        "sample_rate": 0.5,
    }
    whole = trained("disguise", people, tmp_path / "whole", **settings).recipe

    def stop(stage, done, total):
        if (stage, done) == ("Training", 3):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run.prepare("disguise", Job((people,), tmp_path / "broken", progress=stop), **settings).run()
    resumed = trained("disguise", people, tmp_path / "broken", **settings).recipe
    assert json.loads((tmp_path / "broken" / "training.json").read_text())["speed"]["steps"] == 5
    for part in ("network", "local"):
        torch.testing.assert_close(
            getattr(resumed, part).state_dict(), getattr(whole, part).state_dict(), rtol=0, atol=0
        )
    assert (whole.local["weights"].weights != 1).any()
    with pytest.raises(SettingError, match="other seed"):
        trained("disguise", people, tmp_path / "broken", **settings, seed=1)


def torchrun(*arguments):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    result = subprocess.run(
        [*command, *map(str, arguments)], capture_output=True, text=True, timeout=400, env=environment
    )
    assert result.returncode == 0, result.stderr[-3000:]


def test_two_processes_give_the_loss_and_gradients_of_one(tmp_path):
    torchrun(Path(__file__).with_name("two_ranks.py"), tmp_path)
    for rank in range(2):
        torch.testing.assert_close(torch.load(tmp_path / f"{rank}.pt"), loss_and_gradients())


def test_the_command_under_torchrun_ends_with_a_model(people, tmp_path):
    settings = [f"--set={key}={value}" for key, value in (SMALL | {"batch_size": 4, "sample_rate": 0.5}).items()]
    torchrun("-m", "sameface", "train", "disguise", "--data", people, "--out", tmp_path, "--steps", 3, *settings)
    assert Verifier(tmp_path, fmr=0.05).verify(COLLINS, COLLINS).match is True
    assert len(torch.load(tmp_path / "checkpoint.pt")["processes"]) == 2
