"""A sparse table given by lines with wildcards, where a later line overrides an earlier one.

Cells have flat indices. A pattern is the index of its first cell, and a bit for each axis that is
a wildcard, the last axis being bit 0. Nothing here is as large as the table.
"""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from coplay.envs.compiling import Array


class _Group(NamedTuple):
    """The patterns with one set of wildcards, sorted, and each as it was last given."""

    firsts: Array
    values: Array
    ranks: Array


class PatternTable:
    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self._given = defaultdict[int, tuple["array[Any]", ...]](
            lambda: (array("q"), array("d"), array("q"))
        )
        self.size = 0
        """The number of patterns given."""

    def assign(self, first: int, wildcards: int, value: float, line: int) -> None:
        firsts, values, ranks = self._given[wildcards]
        firsts.append(first)
        values.append(value)
        ranks.append(2 * line)
        self.size += 1

    def refine(self, firsts: Array, wildcards: int, values: Array, line: int) -> None:
        """Assign many patterns, which override what `assign` set on the same line."""
        columns = firsts, values, np.full(len(firsts), 2 * line + 1)
        for stored, column in zip(self._given[wildcards], columns, strict=True):
            stored.frombytes(column.astype(stored.typecode).tobytes())
        self.size += len(firsts)

    @cached_property
    def groups(self) -> dict[int, _Group]:
        groups = {}
        for wildcards, (firsts, values, ranks) in self._given.items():
            if firsts:
                distinct, last = np.unique(np.asarray(firsts)[::-1], return_index=True)
                groups[wildcards] = _Group(
                    distinct, np.asarray(values)[::-1][last], np.asarray(ranks)[::-1][last]
                )
        return groups

    def coverage(self) -> Iterator[tuple[int, int]]:
        """For each group, how many cells it sets to other than zero, and its last line."""
        for wildcards, group in self.groups.items():
            width = math.prod(end // stride for stride, end in self._runs(wildcards))
            yield width * int(np.count_nonzero(group.values)), int(group.ranks.max()) // 2

    def support(self) -> Array:
        """The cells that some line sets to other than zero, sorted. See `coverage` first."""
        parts = [np.empty(0, np.int64)]
        for wildcards, group in self.groups.items():
            cells = group.firsts[group.values != 0]
            for stride, end in reversed(list(self._runs(wildcards)) if len(cells) else []):
                cells = np.add.outer(cells, np.arange(0, end, stride)).ravel()
            parts.append(cells)
        cells = np.sort(np.concatenate(parts))
        return np.compress(np.diff(cells, prepend=-1) != 0, cells)

    def look_up(self, cells: Array) -> tuple[Array, Array]:
        """The value of each cell and the line that set it; both are 0 if none did."""
        values, ranks = np.zeros(len(cells)), np.zeros(len(cells), np.int32)
        for wildcards, group in self.groups.items():
            firsts = cells
            for stride, end in self._runs(wildcards):
                firsts = firsts // end * end + firsts % stride
            found = np.searchsorted(group.firsts, firsts).clip(max=len(group.firsts) - 1)
            wins = (group.firsts[found] == firsts) & (group.ranks[found] > ranks)
            found = found[wins]
            values[wins], ranks[wins] = group.values[found], group.ranks[found]
        return values, ranks // 2

    def _runs(self, wildcards: int) -> Iterator[tuple[int, int]]:
        """Each run of adjacent wildcard axes, as its stride and the stride of the axis before."""
        start = stride = 1
        for bit, length in enumerate([*reversed(self.shape), 1]):
            if not wildcards >> bit & 1:
                if stride > start:
                    yield start, stride
                start = stride * length
            stride *= length
