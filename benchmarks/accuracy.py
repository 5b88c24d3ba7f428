"""What each step adds to OpenCV's pipeline on the same weights and photos, and whether the false-match rate holds."""

import numpy as np
from common import arguments, header, row
from peers import OpenCv

from sameface import PhotoError, Verifier
from sameface.calibrate.fit import COVERING_PAIRS
from sameface.datasets.catalogue import read_protocol
from sameface.datasets.people import is_held_out
from sameface.datasets.protocol import pair_label, with_masks
from sameface.metrics import Roc, Tally
from sameface.metrics.roc import threshold_at
from sameface.observe import Observer, Shot
from sameface.types import COVERINGS, unit

FMR, HELD_OUT = 1e-3, 0.3
SETS = {"mfr2": "mfr2", "lfw": "lfw", "cfp-fp": "cfp", "rof": "rof", "rmfrd": "rmfrd"}
MEASURES = [
    ("mfr2", "official", "eer"),
    ("mfr2", "official", "zero_fmr"),
    *(("mfr2", condition, "fmr1000") for condition in ("U-M", "M-M")),
    *((name, condition, "eer") for name in ("lfw", "cfp-fp") for condition in ("U-U", "U-M", "M-M")),
    *(("rof", condition, "fmr1000") for condition in ("U-M", "U-S")),
]


class Measured:
    """One data set, embedded by each pipeline. A failure is a row of NaN."""

    def __init__(self, name, root, verifier):
        protocol, embedder, observer = read_protocol(name, root), verifier.embedder, Observer(verifier.finder)
        self.protocol = protocol = with_masks(protocol) if name in ("lfw", "cfp-fp") else protocol
        shots = [
            Shot(sample.source, "mask" if protocol.is_masked(i) else None) for i, sample in enumerate(protocol.samples)
        ]
        seen, peer = observer.observe(shots, [embedder]), OpenCv()
        self.covering, self.usable, self.found = seen.covering, seen.usable(embedder), seen.embedded(embedder)
        self.worn = np.array(
            [(s.covering or COVERINGS[protocol.is_masked(i)]).code for i, s in enumerate(protocol.samples)]
        )
        raw = np.where(self.found[:, None], seen.raw(embedder), np.nan)

        def plain(shot):
            try:
                vector = peer.embed(observer.photo(shot).view()[0][..., ::-1].copy())
            except PhotoError:
                vector = None
            return np.full(embedder.width, np.nan) if vector is None else vector

        self.pipelines = {
            "OpenCV": np.array(list(map(plain, shots))),
            "Our search and aligner": raw,
            "+ covering means": unit(raw - embedder.calibration.normaliser.means[seen.covering]),
            "+ whitening (default)": embedder.normalise(raw, seen.covering),
        }

    def metric(self, pipeline, condition, name):
        embeddings, label = self.pipelines[pipeline], self.protocol.labels.index(condition)
        blocks = [block.at(block.used()) for pairs in self.protocol.pair_sets for block in pairs.blocks()]
        a, b, same = (np.concatenate([block[column][block.label == label] for block in blocks]) for column in range(3))
        scores = np.nan_to_num(np.vecdot(embeddings[a], embeddings[b]), nan=-np.inf)
        return Roc.of(scores[same], scores[~same]).metrics()[name]

    def strangers(self, first, second):
        """Two lists of photos by true covering, and which of their pairs are of different people."""
        unseen = [
            self.protocol.name != "rmfrd" or is_held_out(sample.person, HELD_OUT) for sample in self.protocol.samples
        ]
        a, b = (np.flatnonzero(unseen & (self.worn == code)) for code in (first, second))
        a, b = (side[:: len(side) // 3000 + 1] for side in (a, b))
        person = self.protocol.person
        return a, b, person[a][:, None] != person[b]

    def plain_scores(self, first, second):
        a, b, different = self.strangers(first, second)
        return np.nan_to_num((self.pipelines["OpenCV"][a] @ self.pipelines["OpenCV"][b].T)[different], nan=-np.inf)

    def matches(self, thresholds, a, b, scores):
        return (scores >= thresholds[self.covering[a], self.covering[b]]) & self.usable[a] & self.usable[b]


def main():
    options, verifier = arguments(__doc__), Verifier(fmr=FMR)
    sets = {name: Measured(name, options.data / folder, verifier) for name, folder in SETS.items()}
    pipelines, thresholds = list(sets["lfw"].pipelines), verifier.rule()[0]
    header("Measure, %", *pipelines)
    for name, condition, metric in MEASURES:
        row(
            f"{name} {condition} {metric}", *(f"{100 * sets[name].metric(p, condition, metric):.2f}" for p in pipelines)
        )

    plain_threshold = threshold_at(Tally.of(sets["lfw"].plain_scores(0, 0)), FMR)
    header(
        "FMR / asked (OpenCV's)",
        *(pair_label(COVERINGS[a], COVERINGS[b]) for a, b in COVERING_PAIRS),
        "Faces found",
        "Covering right",
    )
    for name, measured in sets.items():
        cells, ours = [], measured.pipelines[pipelines[-1]]
        for first, second in COVERING_PAIRS:
            a, b, different = measured.strangers(first, second)
            if different.any():
                rate = measured.matches(thresholds, a[:, None], b, ours[a] @ ours[b].T)[different].mean()
                cells.append(
                    f"{rate / FMR:.1f} ({(measured.plain_scores(first, second) >= plain_threshold).mean() / FMR:.1f})"
                )
            else:
                cells.append("")
        right = (measured.covering == measured.worn) & measured.found
        row(name, *cells, f"{measured.found.sum():,} of {len(right):,}", f"{right.mean():.1%}")

    mfr2 = sets["mfr2"]
    (a, b, same, _), ours = mfr2.protocol.pair_sets[0], mfr2.pipelines[pipelines[-1]]
    matched = mfr2.matches(thresholds, a, b, np.vecdot(ours[a], ours[b]))
    print(f"\nMFR2's official pairs at FMR {FMR:g}: FNMR {1 - matched[same].mean():.2%}")


if __name__ == "__main__":
    main()
