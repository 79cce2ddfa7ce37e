"""Anyone's cooperative environment, or ours under a wrapper, played through its own API."""

import copy
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import gymnasium
import numpy as np
import pettingzoo
from gymnasium import spaces
from gymnasium.vector.utils import iterate
from pettingzoo.utils.conversions import aec_to_parallel

from coplay.agents.decomposition.encoding import MASK, layout_of, width
from coplay.agents.decomposition.frames import Frames, Team
from coplay.agents.decomposition.worlds import DISCOUNT, Worlds
from coplay.envs.compiling import Array
from coplay.envs.errors import InputError, unknown

NeighbourFunction = Callable[[Any, Any], Iterable[Any]]
"""(env, agent) -> the agents that are its neighbours now."""


class OutsideWorld(Worlds):
    """One world. The episode lasts while any agent is left, and is cut off if the last ones are."""

    count = 1

    def __init__(self, env: Any, team_reward: str, neighbours: NeighbourFunction | None) -> None:
        self.given, self.env, self.find_neighbours = env, _as_parallel(env), neighbours
        self.combine: Any = np.sum if team_reward == "sum" else np.mean
        self.names = list(self.env.possible_agents)
        self.has_state = hasattr(self.env, "state_space")

    def describe(self) -> Team:
        actions = [self.env.action_space(name) for name in self.names]
        for name, space in zip(self.names, actions, strict=True):
            if not isinstance(space, spaces.Discrete) or space.start != 0:
                raise InputError(f"actions must be Discrete, from 0, but {name} has {space}")
        layouts = [layout_of(self.env.observation_space(name)) for name in self.names]
        all_observations = len(layouts) * max(map(width, layouts))
        return Team(
            names=self.names,
            layouts=layouts,
            action_counts=[int(space.n) for space in actions],
            state_size=spaces.flatdim(self.env.state_space) if self.has_state else all_observations,
            n_places=1,
            agent_ids=True,
            recurrent=False,
            discount=DISCOUNT,
            neighbour_function=self.find_neighbours is not None,
        )

    def start(self, seed: int | None) -> Frames:
        observations, infos = self.env.reset(seed=seed)
        self.playing = list(self.env.agents)
        return self._frames(observations, infos, self.playing)

    def restart(self, which: Array) -> Frames:
        return self.start(None)

    def step(self, actions: Array) -> tuple[Frames, Array, Array, Array]:
        chosen = dict(zip(self.names, actions[0].tolist(), strict=True))
        observations, rewards, _, cut_off, infos = self.env.step(
            {name: chosen[name] for name in self.playing}
        )
        reward = np.array([self.combine(list(rewards.values()))], np.float64)
        if not np.isfinite(reward[0]):
            raise InputError(f"the environment paid {rewards}, which is not finite")
        self.playing = list(self.env.agents)
        valued = self.playing or [name for name in observations if cut_off.get(name)]
        terminated, truncated = not valued, bool(valued) and not self.playing
        frames = self._frames(observations, infos, valued)
        return frames, reward, np.array([terminated]), np.array([truncated])

    def for_evaluation(self, episodes: int) -> Worlds:
        """The same environment, which may not allow a copy. Its episode in progress is lost."""
        world = copy.copy(self)
        world.with_neighbours = False
        return world

    def _frames(self, observations: Any, infos: Any, active: list[Any]) -> Frames:
        frames = self.team.read_named(self.names, {name: observations[name] for name in active})
        for name in active:
            if (mask := infos.get(name, {}).get(MASK)) is not None:
                frames.legal[0, self.names.index(name), : len(mask)] = mask
        frames.legal[..., 0] |= ~frames.legal.any(2)  # so that every agent has a best action
        if self.team.state_size and self.has_state:
            state = spaces.flatten(self.env.state_space, self.env.state())
            frames = frames._replace(state=np.asarray(state, np.float32)[None])
        elif self.team.state_size:
            frames = frames._replace(state=frames.observations.reshape(1, -1))
        if self.with_neighbours:
            neighbours = self._neighbours(active)
            frames = frames._replace(neighbours=neighbours, places=np.zeros_like(neighbours))
        return frames

    def _neighbours(self, active: list[Any]) -> Array:
        index = {name: agent for agent, name in enumerate(self.names)}
        neighbours = np.full((1, len(index), len(index) - 1), -1, np.int16)
        for name in active:
            near = set(self.find_neighbours(self.given, name) if self.find_neighbours else active)
            if strangers := near - index.keys():
                raise unknown("neighbour", strangers.pop(), map(str, index))
            others = [index[other] for other in active if other in near and other != name]
            neighbours[0, index[name], : len(others)] = others
        return neighbours


def _as_parallel(env: Any) -> Any:
    if isinstance(env, gymnasium.Env):
        return _JointControl(env)
    if isinstance(env, pettingzoo.AECEnv) and env.metadata.get("is_parallelizable"):
        return aec_to_parallel(env)
    if isinstance(env, pettingzoo.ParallelEnv):
        return env
    raise InputError(
        f"{type(env).__name__} is no team: give a PettingZoo Parallel environment, or a "
        "Gymnasium Env with one Discrete action for each agent"
    )


class _JointControl:
    """A Gymnasium team, with a `MultiDiscrete` or `Tuple` action, in the Parallel API's terms."""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        if not isinstance(env.action_space, spaces.MultiDiscrete | spaces.Tuple):
            raise InputError(f"a team needs an action for each agent, not {env.action_space}")
        self.env = env
        self.possible_agents = [f"agent_{agent}" for agent in range(len(env.action_space))]

    def action_space(self, name: str) -> Any:
        return _part(self.env.action_space, self.possible_agents.index(name))

    def observation_space(self, name: str) -> Any:
        return _part(self.env.observation_space, self.possible_agents.index(name))

    def reset(self, seed: int | None) -> tuple[Any, ...]:
        self.agents = self.possible_agents
        return self._by_agent(self.env.reset(seed=seed)[0]), {}

    def step(self, actions: Mapping[str, int]) -> tuple[Any, ...]:
        joint = tuple(actions.values())
        as_tuple = isinstance(self.env.action_space, spaces.Tuple)
        seen, reward, over, cut_off, _ = self.env.step(joint if as_tuple else np.array(joint))
        if np.all(over) or np.any(cut_off):
            self.agents = []
        cut = dict.fromkeys(self.possible_agents, not np.all(over))
        return self._by_agent(seen), dict(enumerate(np.array(reward, ndmin=1))), {}, cut, {}

    def _by_agent(self, joint: Any) -> dict[str, Any]:
        space = self.env.observation_space
        each = joint if isinstance(space, spaces.Tuple) else iterate(space, joint)
        return dict(zip(self.possible_agents, each, strict=True))


def _part(space: Any, agent: int) -> Any:
    """One agent's part of a joint space."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict({key: _part(part, agent) for key, part in space.items()})
    if isinstance(space, spaces.Box):
        return spaces.Box(space.low[agent], space.high[agent], dtype=space.dtype)
    if isinstance(space, spaces.MultiDiscrete | spaces.Tuple):
        return space[agent]
    raise InputError(f"{space} does not give each agent an observation of its own")
