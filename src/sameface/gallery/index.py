"""Exact search. A scan of 8-bit copies in memory rules out nearly every template, and the rest are read and scored.

Rows are normalised as they load, so the stored ones outlive any calibration.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numkong
import numpy as np

from sameface.embedder import Embedder
from sameface.gallery.store import Page, Rows
from sameface.parallel import ordered_map
from sameface.types import Floats, Ints

_BLOCK = 65_536
_READ_AT_ONCE = 500
_ROUNDING = 1e-4  # covers float32's own error


class Hit(NamedTuple):
    margin: float  # over the threshold
    score: float
    threshold: float
    name: str


class _Block(NamedTuple):
    ids: Ints
    codes: Ints  # int8; a row times its step is nearly the embedding
    steps: Floats
    errors: Floats  # the length of what each row lost
    covering: Ints

    @classmethod
    def of(cls, ids: Ints, embeddings: Floats, covering: Ints) -> "_Block":
        steps = np.maximum(np.abs(embeddings).max(axis=1), 1e-12) / 127
        scaled = embeddings / steps[:, None]
        codes = np.rint(scaled)
        scaled -= codes
        return cls(ids, codes.astype(np.int8), steps, np.sqrt(np.vecdot(scaled, scaled)) * steps, covering.astype("i1"))


class Index:
    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._blocks: list[_Block] = []  # so that the index grows without a copy of itself
        self._last_id = self._removals = 0

    def __len__(self) -> int:
        return sum(len(block.ids) for block in self._blocks)

    def catch_up(self, rows: Rows) -> None:
        """Apply what any process has enrolled or forgotten since the last call."""
        state = rows.state()
        if state.removals != self._removals and self._blocks:
            alive = np.zeros(max(state.last_id, self._last_id) + 1, bool)
            alive[rows.ids()] = True
            for position, block in enumerate(self._blocks):
                if not (kept := alive[block.ids]).all():
                    self._blocks[position] = _Block._make(column[kept] for column in block)
            self._blocks = [block for block in self._blocks if len(block.ids)]
        if state.removals < self._removals or not self._agrees_with(rows):  # as after a backup is restored
            self._blocks, self._last_id = [], 0
        self._removals = state.removals
        for block in map(self._block_of, rows.after(self._last_id) if state.last_id > self._last_id else ()):
            if self._blocks and len(self._blocks[-1].ids) < _BLOCK:
                self._blocks[-1] = _Block._make(map(np.concatenate, zip(self._blocks[-1], block, strict=True)))
            else:
                self._blocks.append(block)
            self._last_id = int(block.ids[-1])

    def search(self, rows: Rows, embedding: Floats, thresholds: Floats) -> tuple[Hit, bool]:
        """The template that best clears its covering's threshold, and whether two people clear theirs."""
        hits: list[Hit] = []
        for ids in self._candidates(embedding, thresholds.astype(np.float32)):
            found = rows.with_ids(ids)
            scores = self._embedder.normalise(found.raw, found.covering) @ embedding
            columns = zip(scores.tolist(), thresholds[found.covering].tolist(), found.names, strict=True)
            hits += [Hit(score - threshold, score, threshold, name) for score, threshold, name in columns]
            if ambiguous := len({hit.name for hit in hits if hit.margin >= 0}) > 1:
                break
        return max(hits), ambiguous

    def _agrees_with(self, rows: Rows) -> bool:
        """Whether the newest template here is still the one stored under its id."""
        if not self._blocks:
            return False
        newest = _Block._make(column[-1] for column in self._blocks[-1])
        if (page := rows.at(int(newest.ids))) is None:
            return False
        stored = self._embedder.normalise(page.raw, page.covering)[0]
        return bool(np.abs(stored - newest.codes * newest.steps).max() <= newest.steps)

    def _block_of(self, page: Page) -> _Block:
        return _Block.of(page.ids, self._embedder.normalise(page.raw, page.covering), page.covering)

    def _candidates(self, embedding: Floats, thresholds: Floats) -> Iterator[Ints]:
        """Every template that could be the best or could match, the likeliest first."""
        probe = _Block.of(np.zeros(1, int), embedding[None], np.zeros(1, int))
        packed = numkong.dots_pack(probe.codes)

        def scan(block: _Block) -> tuple[Ints, Floats, float]:
            scores = np.asarray(numkong.dots_packed(block.codes, packed))[:, 0].astype(np.float32)
            scores *= block.steps
            # By Cauchy-Schwarz, as both are unit vectors, no score is further than this from the true one.
            doubt = float((1 + block.errors.max()) * (1 + probe.errors[0]) - 1) + _ROUNDING
            top = int(scores.argmax())
            assured = min(float(scores[top] * probe.steps[0] - thresholds[block.covering[top]]) - doubt, 0)
            near = np.flatnonzero(scores >= (thresholds.min() + assured - doubt) / probe.steps[0])
            return block.ids[near], scores[near] * probe.steps[0] - thresholds[block.covering[near]] + doubt, assured

        ids, ceilings, assured = zip(*ordered_map(scan, self._blocks), strict=True)
        highest = np.concatenate(ceilings)
        kept = np.flatnonzero(highest >= max(assured))
        ranked = np.concatenate(ids)[kept[np.argsort(-highest[kept])]]
        return (ranked[start : start + _READ_AT_ONCE] for start in range(0, len(ranked), _READ_AT_ONCE))
