"""Running a protocol and reporting it."""

from sameface.bench.from_scores import bench_scores
from sameface.bench.run import bench

__all__ = ["bench", "bench_scores"]
