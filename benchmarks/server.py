"""A real `sameface serve` on loopback, and a client light enough to share its cores."""

import asyncio
import contextlib
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path


def request(path, method="POST", **parts):
    body = b"".join(
        f'--B0undary\r\nContent-Disposition: form-data; name="{name}"'.encode()
        + (b'; filename="p"\r\n\r\n' + value if isinstance(value, bytes) else f"\r\n\r\n{value}".encode())
        + b"\r\n"
        for name, value in parts.items()
    )
    body += b"--B0undary--\r\n"
    head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: multipart/form-data; boundary=B0undary"
    return f"{head}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


class Server:
    def __init__(self, process):
        self._pid = process.pid
        self._port = next(int(found[1]) for line in process.stderr if (found := re.search(r"127\.0\.0\.1:(\d+)", line)))

    def load(self, requests, clients):
        """Each request's seconds, and the statuses seen."""
        return asyncio.run(_load(self._port, requests, clients))

    def seconds(self, requests):
        """The median for one request at a time."""
        latencies, statuses = self.load(requests, 1)
        assert set(statuses) == {200}, statuses
        return statistics.median(latencies)

    def megabytes(self):
        return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{self._pid}/status").read_text())[1]) / 1024


@contextlib.contextmanager
def serving(*options):
    program = [sys.executable, "-m", "sameface", "serve", "--port", "0", "--face", "center", *map(str, options)]
    with subprocess.Popen(program, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield Server(process)
        finally:
            process.terminate()


async def _load(port, requests, clients):
    latencies, statuses, queue = [], Counter(), iter(requests)

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for message in queue:
            started = time.perf_counter()
            writer.write(message)
            head = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            latencies.append(time.perf_counter() - started)
            statuses[int(head[9:12])] += 1
        writer.close()

    await asyncio.gather(*(client() for _ in range(clients)))
    return latencies, dict(statuses)
