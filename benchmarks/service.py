"""The service under 16 clients on loopback, beside `sameface embed`. The clients share the machine's cores."""

import asyncio
import re
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
from common import EXAMPLES, TEMP, arguments, command, enlarged, header, row

from sameface.images import find_photos


def request(path, **parts):
    body = b"".join(
        f'--B0undary\r\nContent-Disposition: form-data; name="{name}"'.encode()
        + (b'; filename="p"\r\n\r\n' + value if isinstance(value, bytes) else f"\r\n\r\n{value}".encode())
        + b"\r\n"
        for name, value in parts.items()
    )
    body += b"--B0undary--\r\n"
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: multipart/form-data; boundary=B0undary"
    return f"{head}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


async def load(port, requests, clients):
    """Latencies in milliseconds, and the statuses seen."""
    latencies, statuses, queue = [], Counter(), iter(requests)

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for message in queue:
            started = time.perf_counter()
            writer.write(message)
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            latencies.append(1000 * (time.perf_counter() - started))
            statuses[int(head[9:12])] += 1
        writer.close()

    await asyncio.gather(*(client() for _ in range(clients)))
    return latencies, dict(statuses)


def main():
    options = arguments(__doc__, requests=20_000)
    paths = list(find_photos([options.data / "lfw"]))[::3]
    batch_rate = len(paths) / command("embed", *paths, "--face", "center", "--out", TEMP / "out.npz")[0]
    serve = [
        sys.executable,
        "-m",
        "sameface",
        "serve",
        "--port",
        "0",
        "--face",
        "center",
        "--gallery",
        TEMP / "people.db",
    ]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
        port = next(int(found[1]) for line in server.stderr if (found := re.search(r"127\.0\.0\.1:(\d+)", line)))

        def run(name, requests, clients):
            started = time.perf_counter()
            latencies, statuses = asyncio.run(load(port, requests, clients))
            rate = len(requests) / (time.perf_counter() - started)
            memory = int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]) / 1024
            row(
                name,
                clients,
                f"{rate:.0f}",
                *(f"{p:.1f}" for p in np.percentile(latencies, [50, 99])),
                f"{memory:.0f}",
                statuses,
            )

        try:
            print(f"`sameface embed`, whole process: {batch_rate:.0f} photos a second")
            header("Requests", "Clients", "A second", "p50, ms", "p99, ms", "Server MB", "Statuses")
            good = [request("/embed", photo=path.read_bytes()) for path in paths]
            run("/embed", good, 16)
            bad = [request("/embed", photo=content) for content in (b"", b"junk", paths[0].read_bytes()[:3000])]
            mixed = [bad[n % 3] if n % 5 == 0 else good[n % len(good)] for n in range(options.requests // 4)]
            for quarter in range(1, 5):
                run(f"/embed, a fifth bad, to {quarter * len(mixed):,}", mixed, 16)
            portrait = (EXAMPLES / "collins.jpg").read_bytes()
            run(
                "/enroll",
                [request("/enroll", name=n, photos=path.read_bytes()) for n, path in enumerate(paths[:100])],
                1,
            )
            run("/identify", [request("/identify", photo=portrait)] * 50, 1)
            run("/verify", [request("/verify", a=portrait, b=portrait)] * 50, 1)
            run("/verify, 48 MP", [request("/verify", a=portrait, b=enlarged(48).read_bytes())] * 5, 1)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
