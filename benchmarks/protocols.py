"""Every `bench` protocol with its report, and `calibrate`, beside the work that they cannot avoid.

DFW, AgeDB-30, the `.bin` and the long lists are built to their formats from LFW's photos, which are cached by then.
"""

import json
import os
from collections import deque

import inputs
import numpy as np
from common import EXAMPLES, TEMP, arguments, command, header, row, seconds
from floor import LIBRARIES, loading, unavoidable
from pyeer.eer_info import get_eer_stats

from sameface import Verifier
from sameface.calibrate.run import observe_people
from sameface.datasets.people import read_sets
from sameface.folders import find_photos
from sameface.metrics import Roc
from sameface.observe import Observer, Shot, content_digest

OUT = TEMP / "out"


def runs(data, lfw):
    """Each one's name, whether its photos are new to the cache, and its words."""
    yield "pairs, the example", True, "pairs", EXAMPLES / "pairs.csv"
    yield from ((name, True, name, data / name) for name in ("mfr2", "rof", "rmfrd"))
    yield "lfw --masked", True, "lfw", data / "lfw", "--masked"
    yield "cfp-fp --masked", True, "cfp-fp", data / "cfp", "--masked"
    yield "agedb-30", False, "agedb-30", inputs.agedb(lfw)
    yield "bin", False, "bin", inputs.insightface_bin(lfw)
    yield "pairs", False, "pairs", inputs.pair_list(lfw, 1_000_000)
    yield "dfw", False, "dfw", inputs.dfw(lfw)
    yield "dfw, with the matrix", False, "dfw", inputs.dfw(lfw, matrix=True)
    yield "dfw --labels", False, "dfw", inputs.dfw(lfw), "--labels", inputs.dfw(lfw) / "labels.csv"
    yield from (("folder", False, "folder", inputs.people(lfw, count)) for count in (len(lfw), 10 * len(lfw)))
    yield from (("scores", False, "scores", inputs.score_files(*sizes)) for sizes in ((10, 10), (13_897, 9_052_432)))


def unit_costs(lfw):
    """Seconds to embed a photo, to read and hash one, and to multiply and sort a pair."""
    verifier, rows = Verifier(face="center"), np.random.default_rng(0).normal(size=(2000, 128)).astype(np.float32)
    return (
        unavoidable(lambda: verifier.embed(lfw[:500])) / 500,
        seconds(lambda: deque((content_digest(Shot(path)) for path in lfw), 0), 3) / len(lfw),
        seconds(lambda: np.sort(rows @ rows[::-1].T, axis=None), 5) / len(rows) ** 2,
    )


def faces_to_calibrate_on(folder):
    verifier, sets = Verifier(), list(read_sets(folder).values())
    return len(observe_people(sets, verifier.embedder, Observer(verifier.finder), 0.25)[0].raw)


def main():
    options = arguments(__doc__, cache=None, only="")
    os.environ["SAMEFACE_CACHE"] = options.cache or str(TEMP / "cache")
    lfw = list(find_photos([options.data / "lfw"]))
    (embedding, hashing, scoring), start = unit_costs(lfw), loading(*LIBRARIES, "matplotlib.figure", "jinja2")
    header("`sameface bench`", "Photos", "Pairs", "First run, s", "Floor, s", "Cached, s", "Floor, s", "Peak MB")
    for name, fresh, *words in runs(options.data, lfw):
        if options.only not in name:
            continue
        first = fresh and command("bench", *words, "--out", OUT)[0]
        elapsed, megabytes = command("bench", *words, "--out", OUT)
        summary = json.loads((OUT / "results.json").read_text())
        counts = {
            result["condition"]: result["genuine_pairs"] + result["impostor_pairs"] for result in summary["results"]
        }
        photos, pairs = summary.get("photos", {}).get("count", 0), counts.get("overall") or sum(counts.values())
        floor = start + photos * hashing + pairs * scoring
        uncached = (f"{first:.1f}", f"{floor + photos * embedding:.1f}") if fresh else ("", "")
        row(name, f"{photos:,}", f"{pairs:,}", *uncached, f"{elapsed:.1f}", f"{floor:.1f}", f"{megabytes:.0f}")

    header("`sameface calibrate`", "Faces", "First run, s", "Floor, s", "Cached, s", "Peak MB")
    populations = [options.data / "rmfrd", options.data / "lfw"] if options.only in "calibrate" else []
    for folder in populations:
        os.environ["SAMEFACE_CACHE"] = str(TEMP / "calibration-cache")
        words = "calibrate", folder, "--out", TEMP / "calibrated"
        (first, _), (elapsed, megabytes) = command(*words), command(*words)
        faces = faces_to_calibrate_on(folder)
        row(
            folder.name,
            f"{faces:,}",
            f"{first:.1f}",
            f"{start + faces * embedding:.1f}",
            f"{elapsed:.1f}",
            f"{megabytes:.0f}",
        )

    if not options.only:
        rng = np.random.default_rng(0)
        sides = rng.normal(0.5, 0.15, 13_897), rng.normal(0, 0.1, 9_052_432)
        lists = [side.tolist() for side in sides]
        times = seconds(lambda: Roc.of(*sides).metrics(), 3), seconds(lambda: get_eer_stats(*lists))
        print("\nMetrics of 9 million scores, ours and pyeer's: {:.2f} and {:.1f} s".format(*times))


if __name__ == "__main__":
    main()
