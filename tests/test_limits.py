"""Input just past each limit in the manual is refused, under a memory cap that taking it would break."""

import contextlib
import io
import re
import resource
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import MAGIC
from test_bad_files import FORMATS

from sameface import Gallery
from sameface.calibration import Calibration
from sameface.datasets.published import read_agedb_30
from sameface.datasets.recordio import Records
from sameface.errors import ImageError, SamefaceError
from sameface.images import Photo

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps a process's data")
READERS = {name: read for name, (read, _) in FORMATS.items()} | {
    "photo.png": Photo,
    "04_FINAL_protocol_30_years.mat": lambda path: read_agedb_30(path.parent),
}
GIGABYTE, MEGABYTE = 10**9, 10**6


@contextlib.contextmanager
def little_memory(spare=60 * MEGABYTE):
    used = 1024 * int(re.search(r"VmData:\s+(\d+)", Path("/proc/self/status").read_text())[1])
    before = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (used + spare, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)


def assert_refused(limit, read, path):
    with pytest.raises(SamefaceError, match=f"limit of {limit:,} "), little_memory():
        read(path)


def sparse(path, size, start=b""):
    with path.open("wb") as file:
        file.write(b'{"sameface_gallery"' if path.suffix == ".jsonl" else start)
        file.truncate(size)
    return path


def dfw_names(folder, count):
    (folder / "Testing_data" / "A").mkdir(parents=True)
    (folder / "Testing_data" / "A" / "A.jpg").touch()
    (folder / "Testing_data_face_name.txt").write_text("A/A.jpg\n" * count)


TEXTS = "pairs.csv scores.txt label.txt labels.csv train.idx Testing_data_mask_matrix.txt export.jsonl".split()
SIZES = dict.fromkeys([*TEXTS, "set.bin"], 2 * GIGABYTE) | {
    "photo.png": 100 * MEGABYTE,
    "04_FINAL_protocol_30_years.mat": 20 * MEGABYTE,
    "card.json": MEGABYTE,
    "ensemble.json": MEGABYTE,
    "config.toml": 100_000,
}


@pytest.mark.parametrize("name", SIZES)
def test_file_size(tmp_path, name):
    dfw_names(tmp_path, 2)
    assert_refused(SIZES[name], READERS[name], sparse(tmp_path / name, SIZES[name] + 1))


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("length", [1_000_001, GIGABYTE])
def test_line_length(tmp_path, name, length):
    dfw_names(tmp_path, 2)
    assert_refused(1_000_000, READERS[name], sparse(tmp_path / name, length))


def blank_png(height):
    Image.new("1", (10_000, height)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def test_pixels():
    assert_refused(80_000_000, Photo, blank_png(8001))


def test_a_photo_within_the_limit_but_past_the_memory_says_so():
    photo = blank_png(8000)
    with pytest.raises(ImageError, match="not enough memory"), little_memory():
        Photo(photo)


def test_pickle_operations(tmp_path):
    (tmp_path / "set.bin").write_bytes(b"N" * 2_000_000 + b".")
    assert_refused(2_000_000, READERS["set.bin"], tmp_path / "set.bin")


def test_dfw_matrix_side(tmp_path):
    dfw_names(tmp_path, 20_001)
    name = "Testing_data_mask_matrix.txt"
    assert_refused(20_000, READERS[name], sparse(tmp_path / name, GIGABYTE))


def test_record_size(tmp_path):
    sparse(tmp_path / "train.rec", 200 * MEGABYTE, MAGIC + struct.pack("<I", 100 * MEGABYTE + 1))
    (tmp_path / "train.idx").write_text("0\t0\n")
    assert_refused(100 * MEGABYTE, Records, tmp_path / "train.rec")


def test_a_calibration_that_unpacks_past_the_limit(tmp_path):
    np.savez_compressed(tmp_path / "big.npz", means=np.zeros(200 * MEGABYTE, np.uint8))
    assert_refused(200 * MEGABYTE, Calibration.load, tmp_path / "big.npz")


def test_name_length(tmp_path):
    with Gallery(tmp_path / "people.db") as gallery, pytest.raises(SamefaceError, match="1 to 200 characters"):
        gallery.forget("x" * 201)
