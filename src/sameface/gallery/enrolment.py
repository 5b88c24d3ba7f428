"""Which of the photos offered for a person belong together."""

import numpy as np

from sameface.types import Bools


def belonging(links: Bools, enrolled: int) -> Bools:
    """For each new photo, whether a chain of matches ties it to the person.

    `links` says which photos match, with those already enrolled first. A new person is whoever
    most of the photos show.
    """
    seeds = np.arange(len(links)) < enrolled
    if enrolled:
        return _reached(links, seeds)[enrolled:]
    unvisited = ~seeds
    while unvisited.any():
        group = _reached(links, np.arange(len(links)) == unvisited.argmax())
        if group.sum() > len(links) / 2:
            return group
        unvisited &= ~group
    return seeds


def _reached(links: Bools, group: Bools) -> Bools:
    while (wider := group | links[group].any(axis=0)).sum() > group.sum():
        group = wider
    return group
