"""Photos and helpers that the tests share."""

import contextlib
import functools
import io
import os
import re
import resource
import signal
import struct
import subprocess
import sys
from pathlib import Path

import cv2
import httpx
import numpy as np
import pytest
from PIL import Image

from sameface import geometry
from sameface.finder import FaceFinder
from sameface.images import Photo
from sameface.occlusion import cover

ROOT = Path(__file__).parent.parent
COLLINS, HOPPER = (ROOT / "examples" / f"{name}.jpg" for name in ("collins", "hopper"))
SHARED = Path(os.environ.get("SAMEFACE_RESEARCH_DATA", ROOT.parent / "shared"))
DATA = SHARED / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the research data sets are not on this machine")


def run(*arguments, **options):
    command = [sys.executable, "-m", "sameface", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def full_disk(size):
    """For `preexec_fn`: no file can grow past `size`."""

    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return limit_files


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def pixels(path):
    return np.asarray(Image.open(path).convert("RGB"))


def encoded(image, format="PNG", **options):
    buffer = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(buffer, format, **options)
    return buffer.getvalue()


@functools.cache
def face_in(path):
    return FaceFinder.load().one(Photo(path), "only")


def covered(path, kind="surgical", seed=0):
    return cover(pixels(path), face_in(path).landmarks, kind, np.random.default_rng(seed))


def headshot(path, side=192):
    matrix = geometry.fit_similarity(face_in(path).landmarks, (geometry.TEMPLATE + 40) * side / 192)
    return geometry.warp(pixels(path), matrix, side)


@functools.cache
def morph(number):
    """A face of its own for each number: a blend of the two portraits, bent and shaded at random."""
    rng = np.random.default_rng(number)

    def field(cells, strength):
        return cv2.resize(
            rng.normal(0, strength, (cells, cells)).astype("f"), (192, 192), interpolation=cv2.INTER_CUBIC
        )

    first, second = (headshot(path)[:, :: rng.choice([-1, 1])] for path in (COLLINS, HOPPER))
    share = (0.5 + field(5, 0.6)).clip(0, 1)[..., None]
    blend = (first * share + second * (1 - share)) * (1 + field(24, 0.06))[..., None]
    y, x = np.mgrid[:192, :192].astype("f")
    return cv2.remap(
        blend.clip(0, 255).astype("u1"),
        x + field(14, 2.4),
        y + field(14, 2.4),
        cv2.INTER_LINEAR,
        None,
        cv2.BORDER_REFLECT,
    )


def morph_photo(number, take):
    rng = np.random.default_rng([number, take])
    matrix = cv2.getRotationMatrix2D((96, 96), rng.normal(0, 5), rng.uniform(0.85, 1.05))
    moved = cv2.warpAffine(morph(number), matrix, (192, 192), borderMode=cv2.BORDER_REFLECT)
    return (moved * rng.uniform(0.75, 1.1) + rng.normal(0, 3, moved.shape)).clip(0, 255).astype("u1")


def write_people(root, people, photos, first=0):
    for number in range(first, first + people):
        (root / f"p{number:03d}").mkdir(parents=True)
        for take in range(photos):
            Image.fromarray(morph_photo(number, take)).save(root / f"p{number:03d}" / f"{take}.jpg", quality=92)
    return root


MAGIC = struct.pack("<I", 0xCED7230A)


def write_records(path, records):
    """`records` holds (labels, image). As MXNet does, a payload is split wherever it holds the magic number."""
    data, index = b"", []
    for key, (labels, image) in enumerate(records):
        index.append(f"{key}\t{len(data)}\n")
        extra = labels if len(labels) > 1 else []
        parts = (struct.pack(f"<IfQQ{len(extra)}f", len(extra), labels[0], key, 0, *extra) + image).split(MAGIC)
        for flag, part in zip([0] if len(parts) == 1 else [1, *[2] * (len(parts) - 2), 3], parts, strict=True):
            data += MAGIC + struct.pack("<I", flag << 29 | len(part)) + part + bytes(-len(part) % 4)
    path.write_bytes(data)
    path.with_suffix(".idx").write_text("".join(reversed(index)))


@contextlib.contextmanager
def serving(*arguments, **environment):
    """A real `sameface serve` on a free loopback port. Yields a client, with the process as `client.server`."""
    command = [sys.executable, "-m", "sameface", "serve", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | environment) as server:
        try:
            url = next(found[0] for line in server.stderr if (found := re.search(r"http://127\S+", line)))
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                client.server = server
                yield client
        finally:
            server.kill()
