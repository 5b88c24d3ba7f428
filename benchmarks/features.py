"""Each feature on small and large inputs, beside a peer or the work that it cannot avoid."""

import itertools
import os

import cv2
import numpy as np
from common import EXAMPLES, TEMP, OpenCv, arguments, command, enlarged, header, row, seconds
from pyeer.eer_info import get_eer_stats

from sameface import Verifier, geometry
from sameface.images import Photo, find_photos
from sameface.metrics import Roc
from sameface.models.recognizer import probe_crops
from sameface.occlusion import cover


def compared(name, ours, peer, theirs):
    row(name, f"{1000 * ours:.2f}", peer, f"{1000 * theirs:.2f}", f"{theirs / ours:.1f}x")


def in_python(lfw):
    verifier, peer, rng = Verifier(face="center"), OpenCv(640), np.random.default_rng(0)
    thumbnail, crowd, huge = TEMP / "thumbnail.jpg", TEMP / "crowd.jpg", enlarged(48, "hopper")
    cv2.imwrite(str(thumbnail), cv2.resize(cv2.imread(str(lfw[-1])), (96, 96), interpolation=cv2.INTER_AREA))
    tiles = [cv2.imread(str(path))[45:205, 61:189] for path in lfw[::150][:50]]
    cv2.imwrite(str(crowd), np.vstack([np.hstack(tiles[start : start + 10]) for start in range(0, 50, 10)]))
    header("In Python", "ms", "Beside", "ms", "Ours is")
    for name, path in {"thumbnail": thumbnail, "portrait": EXAMPLES / "hopper.jpg", "48 MP": huge}.items():
        theirs = seconds(lambda path=path: [peer.embed(path) for _ in range(2)], 7)
        compared(f"verify, {name}", seconds(lambda path=path: verifier.verify(path, path), 7), "OpenCV", theirs)
    for path, detector in ((thumbnail, peer), (huge, peer), (crowd, OpenCv())):
        theirs = seconds(lambda path=path, detector=detector: detector.detect(cv2.imread(str(path))), 7)
        name = f"detect, {len(verifier.detect(path))} in {Photo(path).width} px"
        compared(name, seconds(lambda path=path: verifier.detect(path), 7), "OpenCV, which has no aligner", theirs)
    crop = probe_crops()[0]
    masking = seconds(lambda: cover(crop, geometry.TEMPLATE, "mask", rng), 3001)
    compared("mask, 112 px", masking, "one embedding", seconds(lambda: verifier.embedder.raw(crop), 101))
    pixels, landmarks = Photo(huge).view()[0], verifier.detect(huge)[0].landmarks
    compared(
        "mask, 48 MP",
        seconds(lambda: cover(pixels, landmarks, "mask", rng), 3),
        "decoding it",
        seconds(lambda: cv2.imread(str(huge)), 3),
    )
    genuine, impostor = rng.normal(0.5, 0.15, 13_897), rng.normal(0, 0.1, 9_052_432)
    lists = genuine.tolist(), impostor.tolist()
    compared(
        "metrics, 9 million pairs",
        seconds(lambda: Roc.of(genuine, impostor).metrics(), 3),
        "pyeer",
        seconds(lambda: get_eer_stats(*lists)),
    )


def linked(name, photos, count):
    """`count` photos, made by repeating people under new names."""
    for number, photo in zip(range(count), itertools.cycle(photos), strict=False):
        folder = TEMP / name / f"{photo.parent.name}-{number // len(photos)}"
        folder.mkdir(parents=True, exist_ok=True)
        os.symlink(photo.resolve(), folder / photo.name)
    return TEMP / name


def commands(data, lfw, many):
    out = "--out", TEMP / "out"
    runs = {
        "detect, 48 MP": ("detect", enlarged(48)),
        "mask, 1 photo": ("mask", lfw[0], *out),
        "mask, 1,000 photos": ("mask", linked("thousand", lfw, 1000), *out),
        "enroll, 1,000 photos": (
            "enroll",
            TEMP / "thousand",
            "--force",
            "--face",
            "largest",
            "--gallery",
            TEMP / "people.db",
        ),
        **{
            f"embed, {n:,} photos": ("embed", linked(f"e{n}", lfw, n), "--out", TEMP / "out.npz")
            for n in (1, 1000, many)
        },
        "bench mfr2, no cache": ("bench", "mfr2", data / "mfr2", "--no-cache", *out),
        "bench lfw --masked": ("bench", "lfw", data / "lfw", "--masked", *out),
        "bench cfp-fp --masked": ("bench", "cfp-fp", data / "cfp", "--masked", *out),
        **{f"bench {name}": ("bench", name, data / name, *out) for name in ("rof", "rmfrd")},
        "bench folder, LFW's 30 million pairs": ("bench", "folder", data / "lfw", *out),
        "bench folder, ten times the photos": ("bench", "folder", linked("tenfold", lfw, 10 * len(lfw)), *out),
        "calibrate, 1,590 people": ("calibrate", data / "train", data / "rmfrd", *out),
    }
    header("Command, with embeddings cached where it keeps them", "Seconds", "Peak MB")
    for name, words in runs.items():
        elapsed, megabytes = command(*words, accept=2 if name.startswith("enroll") else 1)
        row(name, f"{elapsed:.1f}", f"{megabytes:.0f}")


if __name__ == "__main__":
    options = arguments(__doc__, many=50_000, only=None)
    photos = list(find_photos([options.data / "lfw"]))
    if options.only != "commands":
        in_python(photos)
    if options.only != "python":
        commands(options.data, photos, options.many)
