"""Threads sized to the CPU that this process may really use."""

import functools
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeAlias, TypeVar

import loky

Item = TypeVar("Item")
Middle = TypeVar("Middle")
Result = TypeVar("Result")
_GROUP = 8
_on_single_photos: set[int] = set()

# Called with a stage's name, the steps done and the steps in all.
Progress: TypeAlias = Callable[[str, int, int], None]


def silent(stage: str, done: int, total: int) -> None:
    """The `Progress` that shows nothing."""


@functools.cache
def cpu_count() -> int:
    """Cores left by the affinity mask and the container's quota."""
    return int(loky.cpu_count())


def worker_count() -> int:
    """More threads than cores, so that a core has work while one thread waits for the interpreter."""
    return cpu_count() + min(cpu_count(), 4)


@contextmanager
def single_photo() -> Iterator[None]:
    """Marks work that somebody is waiting for, as against one photo of a batch."""
    _on_single_photos.add(threading.get_ident())
    try:
        yield
    finally:
        _on_single_photos.discard(threading.get_ident())


def is_alone() -> bool:
    """Whether this thread has the only single photo, so that the other cores are probably idle."""
    return _on_single_photos == {threading.get_ident()}


def ordered_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Map on every core, reading only a few items ahead so that memory stays flat."""
    if isinstance(items, list) and len(items) < 2:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(worker_count())
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= 4 * worker_count():
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def staged_map(
    first: Callable[[Item], Middle],
    second: Callable[[Middle], Result],
    items: Iterable[Item],
    is_small: Callable[[Item], bool] = lambda item: True,
) -> Iterator[Result]:
    """`ordered_map` of two steps. A thread does one step for several items, which keeps it in the processor's cache.

    That reads further ahead, so an item that is not small ends its group.
    """

    def groups() -> Iterator[list[Item]]:
        group = []
        for count, item in enumerate(items):
            group.append(item)
            # Groups grow slowly, so that a short job still spreads over every core.
            if len(group) >= min(count / (2 * worker_count()), _GROUP) or not is_small(item):
                yield group
                group = []
        yield group

    for results in ordered_map(lambda group: list(map(second, list(map(first, group)))), groups()):
        yield from results


def tracked(items: Iterable[Item], stage: str, total: int, progress: Progress) -> Iterator[Item]:
    for done, item in enumerate(items, 1):
        progress(stage, done, total)
        yield item
