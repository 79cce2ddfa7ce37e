"""PettingZoo's agent-by-agent API.

Actions are collected and played together, so no agent sees another's move of the same cycle.
A turn costs the same however many agents there are.
"""

from typing import Any

import numpy as np
import pettingzoo

from coplay.envs import arguments
from coplay.envs.errors import EpisodeError, InputError
from coplay.envs.faces.roster import Roster


class AECEnv(Roster, pettingzoo.AECEnv):  # type: ignore[misc]
    agent_selection: str
    rewards: dict[str, float]
    terminations: dict[str, bool]
    truncations: dict[str, bool]
    _cumulative_rewards: dict[str, float]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        observations = self.batch.reset(seed)
        self.agents = list(self.possible_agents)
        self._actions = np.zeros((1, len(self.agents)), np.int64)
        self._begin_cycle(observations, [0.0] * len(self.agents), False, False)

    def observe(self, agent: str) -> Any:
        if not self.batch.started:
            raise EpisodeError("call reset first: no episode has begun")
        self._index(agent)
        seen = self._seen[agent]
        return {k: v.copy() for k, v in seen.items()} if self.task.action_mask else seen.copy()

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self.agents:
            self._require_episode()
        agent = self.agent_selection
        return (
            self.observe(agent) if observe else None,
            self._cumulative_rewards[agent],
            self.terminations[agent],
            self.truncations[agent],
            self.infos[agent],
        )

    def step(self, action: Any) -> None:
        self._require_episode()
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._retire(agent, action)
            return
        turn = self._indices[agent]
        self._actions[0, turn] = arguments.action(
            action, self.batch.action_counts.item(turn), agent
        )
        self._cumulative_rewards[agent] = 0.0
        if turn + 1 == len(self.agents):
            observations, rewards, terminated, truncated = self.batch.step(self._actions)
            self._begin_cycle(
                observations, rewards.tolist()[0], terminated.item(), truncated.item()
            )
            return
        if turn == 0:
            self.rewards = dict.fromkeys(self.agents, 0.0)
        self.agent_selection = self.agents[turn + 1]

    def _begin_cycle(self, observations: Any, paid: list[float], over: bool, cut_off: bool) -> None:
        self._seen = self._observations(observations)
        self.rewards = self._by_agent(paid)
        self._cumulative_rewards = self.rewards.copy()
        self.terminations, self.truncations = self._flags(over), self._flags(cut_off)
        self.infos = self._infos()
        self.agent_selection = self.agents[0]

    def _retire(self, agent: str, action: Any) -> None:
        if action is not None:
            raise InputError(f"the episode has ended, so the action of {agent} must be None")
        if len(self.agents) == len(self.possible_agents):
            self.rewards = dict.fromkeys(self.agents, 0.0)
            self.terminations, self.truncations = self.terminations.copy(), self.truncations.copy()
            self.infos = self.infos.copy()
        for table in self.rewards, self.terminations, self.truncations, self.infos:
            del table[agent]
        del self._cumulative_rewards[agent], self.agents[0]
        if self.agents:
            self.agent_selection = self.agents[0]
