"""Numbers for the points of discrete Gymnasium spaces."""

import math
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from coplay.envs.errors import InputError

MAX_POINTS = 1 << 30

_INTEGERS = int, np.int64


class Indexer(NamedTuple):
    """A space as digits, each with its lowest value and its number of values."""

    lows: list[int]
    sizes: list[int]
    shape: list[int] | None
    """That of a point as an array, or None if points are tuples or dicts."""

    @property
    def n(self) -> int:
        return math.prod(self.sizes)

    def number(self, point: Any) -> int:
        if type(point) in _INTEGERS and self.shape == []:  # the usual case, at a tenth of the cost
            number: int = int(point) - self.lows[0]
            if 0 <= number < self.sizes[0]:
                return number
        digits = [point] if self.shape == [] else _digits(point)
        number = 0
        if len(digits) != len(self.sizes):
            raise InputError(f"the observation {point!r} must have {len(self.sizes)} numbers")
        for digit, low, size in zip(digits, self.lows, self.sizes, strict=True):
            if np.ndim(digit) or not 0 <= digit - low < size or digit != int(digit):
                raise InputError(f"the observation {point!r} is outside its space")
            number = number * size + int(digit) - low
        return number

    def point(self, number: int) -> Any:
        if self.shape == []:
            return number + self.lows[0]
        digits = np.add(np.unravel_index(number, self.sizes), self.lows)
        return tuple(digits.tolist()) if self.shape is None else digits.reshape(self.shape)


def counting(n: int) -> Indexer:
    return Indexer([0], [int(n)], [])


def indexer(space: spaces.Space[Any], role: str) -> Indexer:
    """`role` is "observations" or "actions". Actions are built from their digits, which rules out
    some spaces that can be observed."""
    observed = role == "observations"
    if isinstance(space, spaces.Discrete):
        found = Indexer([int(space.start)], [int(space.n)], [])
    elif isinstance(space, spaces.MultiDiscrete):
        found = Indexer(space.start.ravel().tolist(), space.nvec.ravel().tolist(), [*space.shape])
    elif isinstance(space, spaces.MultiBinary):
        count = math.prod(space.shape)
        found = Indexer([0] * count, [2] * count, [*space.shape])
    elif isinstance(space, spaces.Box) and observed and space.dtype.kind in "biu":
        if space.low.size > 10_000:  # a picture, whose count alone would take long to work out
            raise InputError(f"a tabular learner cannot number {role} of shape {space.shape}")
        lows, highs = (list(map(int, bound.flat)) for bound in (space.low, space.high))
        sizes = [high - low + 1 for low, high in zip(lows, highs, strict=True)]
        found = Indexer(lows, sizes, [*space.shape])
    elif isinstance(space, (spaces.Tuple, spaces.Dict) if observed else spaces.Tuple):
        inner = [indexer(part, role) for part in _parts(space)]
        if not observed and any(part.shape != [] for part in inner):
            raise InputError("a tabular learner needs each part of a Tuple action to be Discrete")
        found = Indexer(
            [x for i in inner for x in i.lows], [x for i in inner for x in i.sizes], None
        )
    else:
        kind = type(space).__name__
        raise InputError(f"a tabular learner needs discrete {role}, not a {kind} space")
    if found.n > MAX_POINTS:
        raise InputError(
            f"there are {Decimal(found.n):.2g} {role}; a tabular learner's limit is {MAX_POINTS:,}"
        )
    return found


def _parts(whole: Any) -> list[Any]:
    return [whole[key] for key in sorted(whole.keys())] if hasattr(whole, "keys") else list(whole)


def _digits(point: Any) -> list[Any]:
    if isinstance(point, dict | tuple):
        return [digit for part in _parts(point) for digit in _digits(part)]
    return list(np.ravel(point).tolist())
