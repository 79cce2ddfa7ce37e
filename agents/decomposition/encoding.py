"""Observations of any space as flat arrays of a small type.

A layout describes a space in JSON's types, so that a saved learner needs no environment to act.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from coplay.envs.compiling import Array
from coplay.envs.errors import InputError

Layout = dict[str, Any]
MASK = "action_mask"
MOST_LEVELS = 8


def layout_of(space: Any) -> Layout:
    """An `action_mask` entry is no part of the layout."""
    if isinstance(space, spaces.Discrete):
        return {"classes": int(space.n), "start": int(space.start), "dtype": "uint8"}
    if isinstance(space, spaces.Box | spaces.MultiBinary | spaces.MultiDiscrete):
        dtype = np.dtype(space.dtype)
        layout = {
            "shape": list(space.shape),
            "dtype": dtype.name if dtype.itemsize < 4 else "float32",
        }
        if isinstance(space, spaces.Box) and dtype == np.uint8:
            # A few marks, such as a crate's weights, get an input each; pixels are scaled.
            top = int(space.high.max())
            return layout | ({"levels": max(top, 1)} if top <= MOST_LEVELS else {"scale": 1 / top})
        return layout
    if isinstance(space, spaces.Dict) and set(space) == {"observation", MASK}:
        return layout_of(space["observation"])
    if isinstance(space, spaces.Dict | spaces.Tuple):
        keys = list(space) if isinstance(space, spaces.Dict) else range(len(space))
        parts = {key: layout_of(space[key]) for key in keys if key != MASK}  # type: ignore[index]
        dtype = np.result_type(*(part["dtype"] for part in parts.values()))
        return {"parts": [list(item) for item in parts.items()], "dtype": dtype.name}
    raise InputError(f"observations of {space} have no fixed size, so no network can read them")


def width(layout: Layout) -> int:
    if "parts" in layout:
        return sum(width(part) for _, part in layout["parts"])
    return int(layout["classes"]) if "classes" in layout else math.prod(layout["shape"])


def split_mask(observation: Any) -> tuple[Any, Any]:
    """The observation proper, and its action mask or None."""
    if not isinstance(observation, Mapping) or MASK not in observation:
        return observation, None
    alone = observation.keys() == {"observation", MASK}
    return observation["observation"] if alone else observation, observation[MASK]


def encode(layout: Layout, observations: Any) -> Array:
    """[..., width]. Leading axes are kept, and a `Discrete` observation becomes one-hot."""
    if "parts" in layout:
        return np.concatenate([encode(p, observations[key]) for key, p in layout["parts"]], -1)
    array = np.asarray(observations)
    if array.dtype.kind not in "biuf" or (array.dtype.kind == "f" and not np.isfinite(array).all()):
        raise InputError("an observation must hold finite numbers only")
    if "classes" in layout:
        classes = layout["start"] + np.arange(layout["classes"])
        one_hot: Array = array[..., None] == classes
        if not one_hot.any(-1).all():
            raise InputError(
                f"an observation must be a whole number, {classes[0]} to {classes[-1]}"
            )
        return one_hot.view(np.uint8)
    shape = tuple(layout["shape"])
    leading = array.shape[: array.ndim - len(shape)]
    if leading + shape != array.shape:
        raise InputError(f"each agent's observation must have shape {shape}; got {array.shape}")
    return array.reshape(*leading, -1).astype(layout["dtype"], copy=False)
