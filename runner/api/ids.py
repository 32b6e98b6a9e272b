"""A long list of job ids, in little memory."""

import itertools
from array import array
from collections.abc import Iterable, Iterator


class Ids:
    """Ids in order, kept as runs of consecutive numbers."""

    def __init__(self) -> None:
        self._edges = array("q")

    def extend(self, ids: Iterable[int]) -> None:
        edges = self._edges
        for each in ids:
            if edges and edges[-1] == each:
                edges[-1] = each + 1
            else:
                edges.extend((each, each + 1))

    def __iter__(self) -> Iterator[int]:
        edges = iter(self._edges)
        return itertools.chain.from_iterable(map(range, edges, edges))
