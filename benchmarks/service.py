"""The service under 16 clients on loopback, beside `sameface embed`. The clients share the machine's cores."""

import time

import numpy as np
from common import TEMP, arguments, command, header, row
from server import request, serving

from sameface.folders import find_photos

CLIENTS = 16


def main():
    options = arguments(__doc__, requests=20_000)
    paths = list(find_photos([options.data / "lfw"]))[::3]
    batch_rate = len(paths) / command("embed", *paths, "--face", "center", "--out", TEMP / "out.npz")[0]
    good = [request("/embed", photo=path.read_bytes()) for path in paths]
    bad = [request("/embed", photo=content) for content in (b"", b"junk", paths[0].read_bytes()[:3000])]
    mixed = [bad[n % 3] if n % 5 == 0 else good[n % len(good)] for n in range(options.requests // 4)]
    runs = {"Good photos": good} | {f"A fifth bad, to {part * len(mixed):,}": mixed for part in range(1, 5)}
    header("`/embed` requests", "A second", "p50, ms", "p99, ms", "Server MB", "Statuses")
    row("`sameface embed`, whole process", f"{batch_rate:.0f}", "", "", "", "")
    with serving() as server:
        for name, requests in runs.items():
            started = time.perf_counter()
            latencies, statuses = server.load(requests, CLIENTS)
            row(
                name,
                f"{len(requests) / (time.perf_counter() - started):.0f}",
                *(f"{1000 * value:.0f}" for value in np.percentile(latencies, [50, 99])),
                f"{server.megabytes():.0f}",
                ", ".join(f"{count:,} of {status}" for status, count in sorted(statuses.items())),
            )


if __name__ == "__main__":
    main()
