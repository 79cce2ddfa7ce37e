"""Choosing actions, each agent from its own history alone."""

import numpy as np
import torch

from coplay.agents.decomposition.frames import Frames, Team
from coplay.agents.decomposition.networks import AgentNetwork, Histories
from coplay.envs.compiling import Array


class Actors:
    """The agents of several worlds, with what recurrent ones remember."""

    def __init__(self, team: Team, shape: tuple[int, ...], hidden_size: int) -> None:
        self.team = team
        self.memory = np.zeros((*shape, hidden_size * team.recurrent), np.float32)
        self.last_actions = np.full(shape, -1, np.int16)

    def forget(self, worlds: Array) -> None:
        self.memory[worlds], self.last_actions[worlds] = 0, -1

    def histories(self, frames: Frames) -> Histories:
        rows = frames.active.nonzero()
        seen, agents = frames.observations[rows], rows[1]
        if not self.team.recurrent:
            return Histories(seen, agents)
        tracks = np.arange(len(agents))
        return Histories(seen, agents, self.last_actions[rows], tracks, self.memory[rows])

    def values(self, network: AgentNetwork, frames: Frames) -> Array:
        """[world, agent, action], 0 for removed agents. This advances the agents' memory."""
        rows = frames.active
        with torch.inference_mode():
            outputs, hidden = network(self.histories(frames))
        if self.team.recurrent:
            self.memory[rows] = hidden.numpy(force=True)
        values = np.zeros(frames.legal.shape, np.float32)
        values[rows] = outputs[:, : self.team.n_actions].numpy(force=True)
        return values

    def act(self, values: Array, frames: Frames) -> Array:
        """The best legal actions, [world, agent]."""
        actions: Array = np.where(frames.legal, values, -np.inf).argmax(2)
        np.copyto(self.last_actions, actions, where=frames.active, casting="unsafe")
        return actions


def explore(values: Array, epsilon: float, rng: np.random.Generator) -> Array:
    """ε-greedy: with chance ε an agent's values are replaced by noise."""
    random = rng.random((*values.shape[:2], 1)) < epsilon
    return np.where(random, rng.random(values.shape, np.float32), values)
