"""Are synthetic coverings as hard as real ones? Genuine scores against bare photos, on ROF's people."""

import numpy as np
from common import arguments, header, row

from sameface import Covering, Verifier
from sameface.datasets.people import read_rof
from sameface.datasets.protocol import codes
from sameface.observe import Observer, Shot


def main():
    samples, verifier = read_rof(arguments(__doc__).data / "rof"), Verifier()
    person, worn = codes(sample.person for sample in samples), np.array([sample.covering for sample in samples])

    def embed(chosen, kind=None):
        seen = Observer(verifier.finder).observe([Shot(samples[i].source, kind) for i in chosen], [verifier.embedder])
        return (
            verifier.embedder.normalise(seen.raw(verifier.embedder), seen.covering)
            * seen.embedded(verifier.embedder)[:, None]
        )

    header("Second photo", "Pairs", "Mean score", "Quartiles")
    for covering in (Covering.MASK, Covering.SUNGLASSES):
        real = np.flatnonzero(worn == covering)
        bare = np.flatnonzero((worn == Covering.NONE) & np.isin(person, person[real]))
        for name, chosen, kind in (("bare", bare, None), ("synthetic", bare, covering.value), ("real", real, None)):
            scores = (embed(bare) @ embed(chosen, kind).T)[
                (person[bare][:, None] == person[chosen]) & (bare[:, None] != chosen)
            ]
            quartiles = ", ".join(f"{value:.2f}" for value in np.percentile(scores, [25, 50, 75]))
            row(f"{covering} wearers, {name}", f"{len(scores):,}", f"{scores.mean():.2f}", quartiles)


if __name__ == "__main__":
    main()
