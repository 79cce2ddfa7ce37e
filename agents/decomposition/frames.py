"""What a team is like, and what it sees at one moment."""

import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from coplay.agents.decomposition.encoding import Layout, encode, split_mask, width
from coplay.envs.compiling import Array
from coplay.envs.errors import InputError, unknown


class Frames(NamedTuple):
    """One moment of each of several worlds. What a method has no use for has size 0."""

    observations: Array
    """[world, agent, width], in their own small type."""
    legal: Array
    """bool [world, agent, action]"""
    active: Array
    """bool [world, agent]"""
    state: Array
    """[world, width]"""
    neighbours: Array
    """[world, agent, slot], padded with −1."""
    places: Array
    """[world, agent, slot]: the cell of the agent's view in which that neighbour stands."""


@dataclass(frozen=True)
class Team:
    """The sizes that the networks are built for. They are saved with the weights."""

    names: list[Any]
    """Empty if the agents are alike and unnamed, so that the weights fit a team of any size."""
    layouts: list[Layout]
    """For each named agent, or one for all."""
    action_counts: list[int]
    state_size: int
    n_places: int
    agent_ids: bool
    recurrent: bool
    discount: float
    neighbour_function: bool = False
    """Whether the user gave one, as `load` must then be given it too."""

    @property
    def n_agents(self) -> int:
        return len(self.names)

    @cached_property
    def n_actions(self) -> int:
        return max(self.action_counts)

    @cached_property
    def width(self) -> int:
        return max(map(width, self.layouts))

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.result_type(*(layout["dtype"] for layout in self.layouts))

    @cached_property
    def alike(self) -> bool:
        return all(layout == self.layouts[0] for layout in self.layouts)

    @cached_property
    def _possible(self) -> Array:
        return np.arange(self.n_actions) < np.array(self.action_counts)[:, None]

    def require_fit(self, other: "Team") -> None:
        """Refuse a team for which these networks cannot act."""
        times = 1 if self.names else other.n_agents
        for name in "layouts", "action_counts":
            ours, theirs = getattr(self, name) * times, getattr(other, name)
            if ours != theirs:
                raise InputError(
                    f"this policy is for {name} {reprlib.repr(ours)} of {len(ours)} agents, "
                    f"but the environment has {reprlib.repr(theirs)} of {len(theirs)}"
                )

    def encode_joint(self, observation: Any) -> Array:
        """[..., agent, width]"""
        seen = split_mask(observation)[0]
        return encode(self.layouts[0], seen) if self.alike else self._encode_each(seen)

    def read_joint(self, observation: Any) -> Frames:
        """From arrays [..., agent, ...], with or without masks. Leading axes become worlds."""
        encoded, masks = self.encode_joint(observation), split_mask(observation)[1]
        if encoded.ndim == 1:
            encoded = encoded[None]
        if self.names and encoded.shape[-2] != self.n_agents:
            raise InputError(f"observations of {self.n_agents} agents are needed, one for each")
        encoded = encoded.reshape(-1, *encoded.shape[-2:])
        legal = np.broadcast_to(self._possible, (*encoded.shape[:2], self.n_actions))
        if masks is not None:
            if np.size(masks) != legal.size:
                raise InputError(f"action_mask needs {self.n_actions} entries for each agent")
            legal = legal & np.reshape(masks, legal.shape).astype(bool)
        return _bare(encoded, legal, np.ones(encoded.shape[:2], bool))

    def read_named(self, names: list[Any], observations: Mapping[Any, Any]) -> Frames:
        """From one world's dict by agent. Those of `names` that it lacks are not active."""
        if strangers := observations.keys() - names:
            raise unknown("agent", strangers.pop(), map(str, names))
        encoded = np.zeros((1, len(names), self.width), self.dtype)
        legal = np.broadcast_to(self._possible, (1, len(names), self.n_actions)).copy()
        for agent, name in enumerate(names):
            if name in observations:
                seen, mask = split_mask(observations[name])
                flat = encode(self.layouts[agent if self.names else 0], seen)
                if flat.ndim != 1:
                    raise InputError(f"the observation of {name} has too many axes")
                encoded[0, agent, : len(flat)] = flat
                if mask is not None:
                    if np.shape(mask) != (legal[0, agent].sum(),):
                        raise InputError(f"the action_mask of {name} needs an entry per action")
                    legal[0, agent, : len(mask)] = mask
        return _bare(encoded, legal, np.array([[name in observations for name in names]]))

    def _encode_each(self, seen: Any) -> Array:
        """Agents whose spaces differ: a tuple of observations, or class numbers [..., agent]."""
        each = seen if isinstance(seen, tuple) else np.moveaxis(np.atleast_1d(seen), -1, 0)
        if len(each) != self.n_agents:
            raise InputError(f"observations of {self.n_agents} agents are needed, one for each")
        flats = [encode(layout, one) for layout, one in zip(self.layouts, each, strict=True)]
        encoded = np.zeros((*flats[0].shape[:-1], self.n_agents, self.width), self.dtype)
        for agent, flat in enumerate(flats):
            encoded[..., agent, : flat.shape[-1]] = flat
        return encoded


def _bare(observations: Array, legal: Array, active: Array) -> Frames:
    nobody = np.empty((*active.shape, 0), np.int16)
    return Frames(observations, legal, active, np.empty((len(active), 0)), nobody, nobody)
