"""A user's environment that only PettingZoo knows."""

from typing import ClassVar

import pettingzoo
from gymnasium.spaces import Discrete


class Chorus(pettingzoo.ParallelEnv):
    """One step, which pays each agent 1 if both choose 1."""

    metadata: ClassVar = {"name": "chorus", "render_modes": []}
    possible_agents = ("agent_0", "agent_1")

    def __init__(self, render_mode=None):
        self.render_mode, self.space = render_mode, Discrete(2)

    def observation_space(self, agent):
        return self.space

    action_space = observation_space

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return self.each(0), self.each({})

    def step(self, actions):
        self.agents, reward = [], float(all(actions.values()))
        return self.each(0), self.each(reward), self.each(True), self.each(False), self.each({})

    def each(self, value):
        return dict.fromkeys(self.possible_agents, value)


pettingzoo.register("parallel", "own/Chorus-v0", Chorus)
