"""PettingZoo's Parallel API."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pettingzoo

from coplay.envs import arguments
from coplay.envs.errors import InputError
from coplay.envs.faces.roster import Roster

Dicts = tuple[dict[str, Any], dict[str, float], dict[str, bool], dict[str, bool], dict[str, Any]]


class ParallelEnv(Roster, pettingzoo.ParallelEnv):  # type: ignore[misc]
    _seed: int | None = None

    @cached_property
    def np_random(self) -> np.random.Generator:
        """For wrappers that draw from it, such as SuperSuit's frame skip. The rules do not."""
        return np.random.default_rng(self._seed)

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        observations = self.batch.reset(seed)
        if seed is not None:
            self._seed = seed
            self.__dict__.pop("np_random", None)
        self.agents = list(self.possible_agents)
        return self._observations(observations), self._infos()

    def step(self, actions: Mapping[str, Any]) -> Dicts:
        self._require_episode()
        observations, rewards, terminated, truncated = self._play(actions)
        over, cut_off = terminated.item(), truncated.item()
        if over or cut_off:
            self.agents = []
        return (
            self._observations(observations),
            self._by_agent(rewards.tolist()[0]),
            self._flags(over),
            self._flags(cut_off),
            self._infos(),
        )

    def _play(self, actions: Mapping[str, Any]) -> Any:
        try:
            if len(actions) == len(self.possible_agents):
                return self.batch.step(np.array([[actions[a] for a in self.possible_agents]]))
        except (LookupError, TypeError, ValueError):
            self._name_the_mistake(actions)
            raise
        self._name_the_mistake(actions)

    def _name_the_mistake(self, actions: Any) -> None:
        """The slow, agent-by-agent check, which runs only once a step has been refused."""
        if not isinstance(actions, Mapping):
            raise InputError(f"actions must be a dict by agent, not {type(actions).__name__}")
        for agent in actions:
            self._index(agent)
        for agent, count in zip(self.possible_agents, self.task.action_counts, strict=True):
            if agent not in actions:
                raise InputError(f"the action of {agent} is missing; removed agents act too")
            arguments.action(actions[agent], count, agent)
