"""A gallery of ten people and of a million, beside FAISS's flat index."""

import faiss
import numpy as np
from common import EXAMPLES, TEMP, arguments, command, header, row, seconds

from sameface import Gallery, Verifier
from sameface.gallery.store import Store
from sameface.types import unit


def main():
    options, verifier = arguments(__doc__, largest=1_000_000), Verifier()
    photo = EXAMPLES / "collins.jpg"
    probe, rng = verifier.template(photo), np.random.default_rng(0)
    header(
        "Templates",
        "identify, ms",
        "FAISS, ms",
        "verify as, ms",
        "enrol, ms",
        "forget, s",
        "`identify` command",
        "`verify --as` command",
    )
    for size in (10, options.largest // 10, options.largest):
        path, flat = TEMP / f"{size}.db", faiss.IndexFlatIP(128)
        with Store(path, create=True).rows(write=True) as rows:
            for start in range(0, size, 50_000):
                flat.add(block := unit(rng.standard_normal((min(50_000, size - start), 128), np.float32)))
                rows.add((f"person {start + n}", n % 3, vector) for n, vector in enumerate(block))
        with Gallery(path, verifier) as gallery:
            enrol = seconds(lambda: gallery.enroll("Eileen", probe))
            assert gallery.identify(probe).name == "Eileen"
            ours = seconds(lambda: gallery.identify(probe), 31)
            theirs = seconds(lambda flat=flat: flat.search(probe.embedding[None], 1), 31)
            claimed = seconds(lambda: gallery.verify(probe, "Eileen"), 31)
            commands = [
                command(*words, "--gallery", path)
                for words in (("identify", photo), ("verify", photo, "--as", "Eileen"))
            ]
            forget = seconds(lambda: gallery.forget("Eileen"))
        milliseconds = (f"{1000 * value:.2f}" for value in (ours, theirs, claimed, enrol))
        row(
            f"{size:,}",
            *milliseconds,
            f"{forget:.2f}",
            *(f"{elapsed:.1f} s, {memory:.0f} MB" for elapsed, memory in commands),
        )


if __name__ == "__main__":
    main()
