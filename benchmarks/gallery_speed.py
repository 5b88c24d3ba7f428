"""A gallery of ten people and of a million, through each interface, beside FAISS's flat index or the database alone.

With `--postgres URL`, which must name an empty database, PostgreSQL is timed too.
"""

import itertools
from collections import deque

import faiss
import numpy as np
from common import EXAMPLES, TEMP, arguments, command, header, row, seconds
from server import request, serving

from sameface import Gallery, Verifier
from sameface.gallery.store import Store
from sameface.types import unit

PHOTO, REPEATS = EXAMPLES / "collins.jpg", 31


def shown(value):
    return (
        f"{value:.2f} s" if value >= 0.3 else f"{1000 * value:.{2 if value < 0.001 else 1 if value < 0.02 else 0}f} ms"
    )


def grow(store, flat, size):
    rng = np.random.default_rng(size)
    with store.rows(write=True) as rows:
        for start in range(flat.ntotal, size, 50_000):
            flat.add(block := unit(rng.standard_normal((min(50_000, size - start), 128), np.float32)))
            rows.add((f"person {start + n}", n % 3, vector) for n, vector in enumerate(block))


def read_every_row(store):
    with store.database.transaction() as session:
        deque(session.execute("SELECT id, covering, embedding FROM sameface_templates"), 0)


def measure(location, store, flat, verifier):
    probe, other = verifier.templates([PHOTO, EXAMPLES / "hopper.jpg"])
    names, content, where = map(str, itertools.count(flat.ntotal)), PHOTO.read_bytes(), ("--gallery", location)

    def whole(*words):
        return "{:.1f} s, {:.0f} MB".format(*command(*words))

    with Gallery(location, verifier) as gallery:
        gallery.enroll("Eileen", probe)
        assert gallery.identify(probe).name == "Eileen"
        times = {
            "identify: Python": seconds(lambda: gallery.identify(probe), REPEATS),
            "identify: FAISS": seconds(lambda: flat.search(probe.embedding[None], 1), REPEATS),
            "verify as: Python": seconds(lambda: gallery.verify(probe, "Eileen"), REPEATS),
            "enrol: Python": seconds(lambda: gallery.enroll(next(names), other), 3),
            "identify: reading every row alone": seconds(lambda: read_every_row(store)),
            "forget: the rewrite alone": seconds(store.database.scrub),
        }
        with serving(*where) as server:
            times["identify: HTTP"] = server.seconds([request("/identify", photo=content)] * REPEATS)
            times["verify as: HTTP"] = server.seconds([request("/verify-as", name="Eileen", photo=content)] * REPEATS)
            times["enrol: HTTP"] = server.seconds([request("/enroll", name=name, photos=content) for name in "ABC"])
            times["forget: HTTP"] = server.seconds([request("/people?name=A", "DELETE")])
        times["forget: Python"] = seconds(lambda: gallery.forget("B"))
    cells = {name: shown(value) for name, value in times.items()}
    (copy := TEMP / "copy.db").unlink(missing_ok=True)
    return cells | {
        "forget: command": whole("forget", "C", *where),
        "identify: command": whole("identify", PHOTO, *where),
        "verify as: command": whole("verify", PHOTO, "--as", "Eileen", *where),
        "enrol: command": whole("enroll", "Eileen", EXAMPLES / "collins-masked.jpg", *where),
        "export: command": whole("gallery", "export", TEMP / "all.jsonl", *where),
        "import into SQLite: command": whole("gallery", "import", TEMP / "all.jsonl", "--gallery", copy),
    }


def main():
    options, verifier, columns = arguments(__doc__, largest=1_000_000, postgres=None), Verifier(), {}
    for database, location in {"SQLite": TEMP / "people.db", "PostgreSQL": options.postgres}.items():
        if not location:
            continue
        store, flat = Store(location, create=True), faiss.IndexFlatIP(128)
        with store.rows() as rows:
            assert not rows.people(), "The benchmark fills its gallery with random people, so it needs an empty one."
        for size in (10, options.largest // 10, options.largest):
            grow(store, flat, size)
            columns[f"{database}, {size:,}"] = measure(location, store, flat, verifier)
        store.database.close()
    header("People", *columns)
    for name in sorted(next(iter(columns.values()))):
        row(name, *(cells[name] for cells in columns.values()))


if __name__ == "__main__":
    main()
