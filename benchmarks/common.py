"""What the benchmarks share: options, timing, and table output."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
EXAMPLES = Path(__file__).parent.parent / "examples"
SCRATCH = tempfile.TemporaryDirectory(prefix="sameface-benchmark-")
TEMP = Path(SCRATCH.name)


def arguments(description, **options):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds lfw, cfp, rof, rmfrd, mfr2 and train")
    for name, default in options.items():
        parser.add_argument(f"--{name}", default=default, type=str if default is None else type(default))
    return parser.parse_args()


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def seconds(work, repeats=1):
    """The median time of one call."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


# A child starts with its parent's peak memory, so a small process in between does the measuring.
_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024, status)
"""


def command(*words, accept=1):
    """Seconds and peak megabytes of one whole `sameface` process."""
    return python("-m", "sameface", *words, accept=accept)


def python(*words, accept=0):
    program = [sys.executable, "-c", _MEASURE, sys.executable, *map(str, words)]
    result = subprocess.run(program, capture_output=True, text=True, check=True)
    elapsed, megabytes, status = map(float, result.stdout.split())
    if not 0 <= status <= accept:
        raise RuntimeError(result.stderr)
    return elapsed, megabytes
