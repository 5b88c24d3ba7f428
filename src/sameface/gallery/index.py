"""Exact search in memory. Rows are normalised as they load, so the stored ones outlive any calibration."""

from typing import NamedTuple

import numpy as np

from sameface.embedder import Embedder
from sameface.gallery.store import Rows
from sameface.types import Floats, Ints

_BLOCK = 65_536


class Hit(NamedTuple):
    margin: float  # over the threshold
    score: float
    threshold: float
    template_id: int


class _Block(NamedTuple):
    ids: Ints
    embeddings: Floats


class Index:
    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        # Blocks let the index grow without a copy of itself, and one covering to a block means one threshold.
        self._blocks: dict[int, list[_Block]] = {}
        self._last_id = self._removals = 0

    def __len__(self) -> int:
        return sum(len(block.ids) for blocks in self._blocks.values() for block in blocks)

    def catch_up(self, rows: Rows) -> None:
        """Apply what any process has enrolled or forgotten since the last call."""
        state = rows.state()
        if state.removals != self._removals and self._blocks:
            alive = np.zeros(max(state.last_id, self._last_id) + 1, bool)
            alive[rows.ids()] = True
            for blocks in self._blocks.values():
                for position, block in enumerate(blocks):
                    if not (kept := alive[block.ids]).all():
                        blocks[position] = _Block(block.ids[kept], block.embeddings[kept])
        self._removals = state.removals
        for page in rows.after(self._last_id) if state.last_id > self._last_id else ():
            embeddings = self._embedder.normalise(page.raw, page.covering)
            for covering in np.unique(page.covering).tolist():
                blocks, worn = self._blocks.setdefault(covering, []), page.covering == covering
                block = _Block(page.ids[worn], embeddings[worn])
                if blocks and len(blocks[-1].ids) < _BLOCK:
                    block = _Block._make(np.concatenate(pair) for pair in zip(blocks.pop(), block, strict=True))
                blocks.append(block)
            self._last_id = int(page.ids[-1])

    def search(self, embedding: Floats, thresholds: Floats) -> list[Hit]:
        """The best template, then all others that reach their covering's threshold."""
        hits = []
        for covering, blocks in self._blocks.items():
            threshold = float(thresholds[covering])
            for ids, embeddings in blocks:
                if len(scores := embeddings @ embedding):
                    best = int(scores.argmax())
                    rows = np.flatnonzero(scores >= threshold) if scores[best] >= threshold else [best]
                    hits += [
                        Hit(float(scores[row]) - threshold, float(scores[row]), threshold, int(ids[row]))
                        for row in rows
                    ]
        hits.sort(reverse=True)
        return hits[:1] + [hit for hit in hits[1:] if hit.margin >= 0]
