"""Running a protocol and reporting it."""

from sameface.bench.run import bench, bench_scores

__all__ = ["bench", "bench_scores"]
