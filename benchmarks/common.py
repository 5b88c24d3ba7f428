"""What the benchmarks share: the peers, timing, and table output."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import cv2
import numpy as np

from sameface.models.cards import load_model
from sameface.models.graph import load_graph
from sameface.models.store import checked

EXAMPLES = Path(__file__).parent.parent / "examples"
SCRATCH = tempfile.TemporaryDirectory(prefix="sameface-benchmark-")
TEMP = Path(SCRATCH.name)


def arguments(description, **options):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds lfw, cfp, rof, rmfrd, mfr2 and train")
    for name, default in options.items():
        parser.add_argument(f"--{name}", default=default, type=str if default is None else type(default))
    return parser.parse_args()


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def seconds(work, repeats=1):
    """The median time of one call."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


# A child starts with its parent's peak memory, so a small process in between does the measuring.
_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024, status)
"""


def command(*words, accept=1):
    """Seconds and peak megabytes of one whole `sameface` process."""
    program = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "sameface", *map(str, words)]
    result = subprocess.run(program, capture_output=True, text=True, check=True)
    elapsed, megabytes, status = map(float, result.stdout.split())
    if not 0 <= status <= accept:
        raise RuntimeError(result.stderr)
    return elapsed, megabytes


def plain_weights(name, side):
    """The same weights in the float form that every peer can open."""
    model, path = load_model(name), TEMP / f"{name}.onnx"
    path.write_bytes(load_graph(checked(model, model.card.weights), (1, 3, side, side)).SerializeToString())
    return str(path)


class OpenCv:
    """FaceDetectorYN and FaceRecognizerSF as their sample uses them, with a score cut of 0.5."""

    def __init__(self, longest=None):
        model = load_model("yunet")
        self.detector = cv2.FaceDetectorYN.create(str(checked(model, model.card.weights)), "", (320, 320), 0.5)
        self.recognizer = cv2.FaceRecognizerSF.create(plain_weights("sface", 112), "")
        self.longest = longest

    def detect(self, bgr):
        scale = min(self.longest / max(bgr.shape), 1) if self.longest else 1
        small = cv2.resize(bgr, None, fx=scale, fy=scale) if scale < 1 else bgr
        self.detector.setInputSize(small.shape[1::-1])
        faces = self.detector.detect(small)[1]
        return [] if faces is None else faces / np.float32(scale)

    def embed(self, photo):
        """The most central face's unit embedding, or None."""
        bgr = photo if isinstance(photo, np.ndarray) else cv2.imread(str(photo))
        if not len(faces := self.detect(bgr)):
            return None
        face = min(faces, key=lambda face: np.abs(2 * face[:2] + face[2:4] - bgr.shape[1::-1]).sum())
        vector = self.recognizer.feature(self.recognizer.alignCrop(bgr, face))[0]
        return vector / np.linalg.norm(vector)


def enlarged(megapixels, name="collins"):
    """A portrait as a phone would save it. The grain gives the decoder a real photo's work."""
    width = round((megapixels * 1e6 * 4 / 3) ** 0.5)
    bgr = cv2.resize(
        cv2.imread(str(EXAMPLES / f"{name}.jpg"))[:384], (width, width * 3 // 4), interpolation=cv2.INTER_CUBIC
    )
    grain = np.random.default_rng(0).integers(0, 12, (*bgr.shape[:2], 1), np.uint8).repeat(3, axis=2)
    cv2.imwrite(str(path := TEMP / f"{name}-{megapixels}.jpg"), cv2.add(bgr, grain), [cv2.IMWRITE_JPEG_QUALITY, 92])
    return path
