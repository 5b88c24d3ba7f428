"""Damage a valid file of each format at random. The reader gives a result, or an error that names the file."""

import io
import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import write_records

from sameface import Gallery
from sameface.calibration import Calibration
from sameface.datasets import dfw, insightface_bin
from sameface.datasets.pair_lists import read_pairs
from sameface.datasets.published import read_mfr2
from sameface.datasets.recordio import Records
from sameface.datasets.score_files import read_scores
from sameface.datasets.wider import read_wider
from sameface.errors import SamefaceError
from sameface.models.cards import BUILTIN, load_model
from sameface.models.ensembles import find_ensemble
from sameface.train.settings import Settings, load_settings


def import_gallery(path):
    path.with_name("gallery.db").unlink(missing_ok=True)
    with Gallery(path.with_name("gallery.db")) as gallery:
        gallery.import_(path)


def read_records(path):
    return list(Records(path.with_suffix(".rec")).people())


def saved_calibration():
    np.savez(file := io.BytesIO(), format=1, means=np.ones((4, 2)), whitening=np.eye(2), thresholds=np.ones((2, 4, 4)))
    return file.getvalue()


EXPORT = (
    b'{"sameface_gallery":1,"model_id":"m","model_name":"m","templates":1}\n'
    b'{"name":"A","covering":"mask","embedding":"AACAPwAAAAA="}\n'
)
# File name -> its reader and a valid content. None is a content that `write_records` makes.
FORMATS = {
    "pairs.csv": (read_pairs, b'a,b,same,condition\nA_0001.jpg,"A_0002.jpg",1,x\nA_0001.jpg,B_0001.jpg,no,\n'),
    "lfw.txt": (read_pairs, b"1\t1\nA\t1\t2\nA\t1\tB\t1\n"),
    "cplfw.txt": (read_pairs, b"A_0001.jpg 1\nA_0002.jpg 1\n"),
    "scores.txt": (read_scores, b"Run\n0.5\nx;0,25\n1e-3\n"),
    "set.bin": (insightface_bin.read_bin, pickle.dumps(([np.arange(3, dtype="u1"), b"two"], [True]), 4)),
    "train.rec": (read_records, None),
    "train.idx": (read_records, None),
    "label.txt": (read_wider, b"# a.jpg\n1 2 3 4" + b" 5 6 0" * 5 + b" 1\n"),
    "Testing_data_mask_matrix.txt": (lambda path: dfw.read_dfw_validation(path.parent), b"0 4\n4 0\n"),
    "labels.csv": (
        lambda path: dfw.read_dfw_test(path.parent, path),
        b"file,subject,kind\na.jpg,A,normal\nb.jpg,A,after\n",
    ),
    "card.json": (lambda path: load_model(path.parent).id, (BUILTIN / "yunet" / "card.json").read_bytes()),
    "ensemble.json": (lambda path: find_ensemble(path.parent).gains(), b'{"fusion":"score","members":{"a":1,"b":2}}'),
    "calibration.npz": (Calibration.load, saved_calibration()),
    "mfr2_labels.txt": (lambda path: read_mfr2(path.parent), b"A, 1, no-mask\nA, 2, cloth\nB, 1, no-mask\n"),
    "config.toml": (
        lambda path: load_settings(Settings, path, {}),
        b'steps = 5\nmilestones = [0.5]\nschedule = "linear"\n',
    ),
    "export.jsonl": (import_gallery, EXPORT),
}
TOKENS = [
    b"",
    b"\n",
    b'"',
    b",",
    b"\0",
    b"-1",
    b"nan",
    b"9" * 30,
    b"\xff\xff\xff\x7f",
    "²é\ufeff".encode(),
    b"[" * 3000,
    b"x" * 300,
]
edits = st.lists(
    st.tuples(st.integers(0, 10_000), st.integers(0, 6), st.sampled_from(TOKENS) | st.binary(max_size=3)),
    min_size=1,
    max_size=3,
)


@pytest.fixture(params=FORMATS)
def sample(request, tmp_path):
    for name in ("A_0001.jpg", "A_0002.jpg", "B_0001.jpg", "Testing_data/A/A.jpg", "Testing_data/B/B.jpg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "Testing_data_face_name.txt").write_text("A/A.jpg\nB/B.jpg\n")
    (tmp_path / "pairs.txt").write_text("A 1 2\nA 1 B 1\n")
    write_records(tmp_path / "train.rec", [([3, 3], b""), ([0], b"one"), ([1], b"two")])
    (read, content), path = FORMATS[request.param], tmp_path / request.param
    content = content or path.read_bytes()
    path.write_bytes(content)
    read(path)
    return read, path, content


@settings(max_examples=200)
@given(edits=edits)
def test_damage_never_crashes_a_reader(sample, edits):
    read, path, content = sample
    for position, length, inserted in edits:
        start = position % (len(content) + 1)
        content = content[:start] + inserted + content[start + length :]
    path.write_bytes(content)
    message = str(path.parent)
    tracemalloc.start()
    try:
        read(path)
    except SamefaceError as error:
        message = str(error)
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert str(path.parent) in message
    assert peak < 20_000_000
