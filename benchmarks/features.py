"""Verify, embed, detect and mask on small and large inputs, through each interface that has them."""

from functools import partial

import cv2
import inputs
import numpy as np
from common import EXAMPLES, TEMP, arguments, command, header, row, seconds
from floor import LIBRARIES, loading, unavoidable
from peers import OpenCv
from server import request, serving

from sameface import Verifier, geometry
from sameface.batch import cover_files
from sameface.folders import find_photos
from sameface.models.recognizer import probe_crops
from sameface.occlusion import cover
from sameface.parallel import silent

REPEATS, SAMPLE = 7, 500
OUT = TEMP / "out"


def milliseconds(value):
    return "" if value is None else f"{1000 * value:.{1 if value < 0.1 else 0}f}"


def one_photo(verifier, server, path):
    """For each feature: the call, the request, the command, and OpenCV at the same job."""
    content, peer = path.read_bytes(), OpenCv(1280 if path.stem == "crowd" else 640)
    features = {
        "verify": (
            lambda: verifier.verify(path, path),
            request("/verify", a=content, b=content),
            ("verify", path, path, "--face", "center"),
            lambda: [peer.embed(path) for _ in range(2)],
        ),
        "embed": (
            lambda: verifier.template(path),
            request("/embed", photo=content),
            ("embed", path, "--face", "center", "--out", TEMP / "out.npz"),
            lambda: peer.embed(path),
        ),
        "detect": (lambda: verifier.detect(path), None, ("detect", path), lambda: peer.detect(cv2.imread(str(path)))),
        "mask": (partial(mask, verifier, path), None, ("mask", path, "--out", OUT), None),
    }
    for feature, (call, message, words, theirs) in features.items():
        if path.suffix != ".jpg" and feature != "embed":
            continue
        seconds(call, 3)
        times = (
            seconds(call, REPEATS),
            min(unavoidable(call, parallel=parallel) for parallel in (False, True))
            if feature == "verify" or path.stem == "crowd"
            else unavoidable(call, parallel=False),
            seconds(theirs, REPEATS) if theirs and path.suffix != ".heic" else None,
            server.seconds([message] * REPEATS) if message else None,
        )
        elapsed, megabytes = sorted(command(*words) for _ in range(3))[1]
        yield feature, *map(milliseconds, times), f"{elapsed:.2f}", f"{megabytes:.0f}"


def mask(verifier, path):
    cover_files(verifier.finder, path, OUT, "mask", 0, None, silent)


def single_photos(verifier, lfw):
    phone = inputs.enlarged(12)
    photos = {
        "96 px": inputs.thumbnail(lfw[-1]),
        "600 px": EXAMPLES / "hopper.jpg",
        "50 faces": inputs.crowd(lfw),
        "12 MP HEIC": inputs.converted(phone, ".heic"),
        "12 MP PNG": inputs.converted(phone, ".png"),
        "48 MP": inputs.enlarged(48, "hopper"),
    }
    with serving("--max-upload-mb", 100) as server:
        rows = [(cells[0], name, *cells[1:]) for name in photos for cells in one_photo(verifier, server, photos[name])]
    header("Feature", "Photo", "Python, ms", "Floor, ms", "OpenCV, ms", "HTTP, ms", "Command, s", "Peak MB")
    for cells in sorted(rows, key=lambda cells: cells[0], reverse=True):
        row(*cells)
    print(f"\nImporting the libraries alone: {loading(*LIBRARIES):.2f} s")
    crop, rng = probe_crops()[0], np.random.default_rng(0)
    times = (
        seconds(lambda: cover(crop, geometry.TEMPLATE, "mask", rng), 3001),
        seconds(partial(verifier.embedder.raw, crop), 101),
    )
    print("A mask on a 112 px crop, and one embedding: {} and {} ms".format(*map(milliseconds, times)))


def many_photos(verifier, lfw, most):
    sample = inputs.people(lfw, SAMPLE)
    embedding = unavoidable(lambda: verifier.embed(lfw[:SAMPLE])) / SAMPLE
    runs = [
        ("embed", count, embedding, "--face", "center", "--out", TEMP / "out.npz") for count in (1000, most // 10, most)
    ]
    masking = unavoidable(partial(mask, verifier, sample)) / SAMPLE
    runs += [("mask", count, masking, "--out", OUT) for count in (1000, 10_000)]
    options = "--face", "center", "--force", "--gallery"
    runs += [("enroll", count, embedding, *options, TEMP / f"{count}.db") for count in (1000, 10_000)]
    header("Command", "Photos", "Seconds", "Floor, s", "Peak MB")
    for name, count, floor, *words in runs:
        elapsed, megabytes = command(name, inputs.people(lfw, count), *words, accept=2 if name == "enroll" else 0)
        row(name, f"{count:,}", f"{elapsed:.1f}", f"{count * floor:.1f}", f"{megabytes:.0f}")


def main():
    options, verifier = arguments(__doc__, most=50_000), Verifier(face="center")
    lfw = list(find_photos([options.data / "lfw"]))
    single_photos(verifier, lfw)
    if options.most:
        many_photos(verifier, lfw, options.most)


if __name__ == "__main__":
    main()
