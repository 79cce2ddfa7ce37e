"""Rows of a sparse table, whose row i is `offsets[i]:offsets[i + 1]`."""

import numpy as np

from coplay.envs.compiling import Array


def members(offsets: Array, rows: Array) -> tuple[Array, Array]:
    """For every item in the `rows` asked for: its place in `rows`, and its index in the table."""
    sizes = offsets[rows + 1] - offsets[rows]
    shifts = offsets[rows] - (sizes.cumsum() - sizes)
    return np.repeat(np.arange(len(rows)), sizes), np.arange(sizes.sum()) + np.repeat(shifts, sizes)
