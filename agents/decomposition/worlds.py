"""Where the trainer plays: here our compiled batch, and in `outside` anyone's environment."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from coplay.agents.decomposition.encoding import layout_of
from coplay.agents.decomposition.frames import Frames, Team
from coplay.envs.batch import Batch
from coplay.envs.compiling import Array
from coplay.envs.errors import InputError
from coplay.envs.grid.task import GridTask
from coplay.envs.tabular.task import TabularTask
from coplay.envs.task import Task

DISCOUNT = 0.95
LONGEST_EPISODE = 10_000
"""Where greedy episodes are cut off, if we know of no limit."""


class Worlds(ABC):
    """The trainer sets `team` and `with_neighbours` before the first `start`."""

    count: int
    limit: int | None = None
    team: Team
    with_neighbours = False

    @abstractmethod
    def describe(self) -> Team:
        """The team in full, with the defaults that suit the task."""

    @abstractmethod
    def start(self, seed: int) -> Frames:
        """Begin a new episode everywhere."""

    @abstractmethod
    def restart(self, which: Array) -> Frames:
        """Begin a new episode where `which`, bool [world], says. Returns all worlds' frames."""

    @abstractmethod
    def step(self, actions: Array) -> tuple[Frames, Array, Array, Array]:
        """Frames, team rewards, terminated and truncated, each [world]. Nothing is reset."""

    @abstractmethod
    def for_evaluation(self, episodes: int) -> "Worlds":
        """Worlds in which to play some or all of these episodes at once."""

    def snapshot(self) -> dict[str, Array]:
        return {}

    def restore(self, snapshot: dict[str, Array]) -> Frames | None:
        """The frames at the snapshot, or None if these worlds cannot return to it."""
        return None


class NativeWorlds(Worlds):
    def __init__(self, task: Task, limit: int | None, count: int) -> None:
        self.task, self.limit, self.count = task.for_one_controller(), limit, count
        self.reach = task.reach if isinstance(task, GridTask) else 0
        self.private = isinstance(task, TabularTask) and task.model.observations is not None
        """A mixer that saw the state of such a task would play down the cases in which a guess
        is wrong: on DecTiger, QMIX then opens a door blind. So it gets a constant."""
        self.batch = Batch(self.task, count, max_episode_steps=limit, autoreset_mode="Disabled")

    def describe(self) -> Team:
        task, agents = self.task, range(self.batch.n_agents)
        return Team(
            names=[f"{task.agent_prefix}_{agent}" for agent in agents],
            layouts=[layout_of(task.observation_space(agent)) for agent in agents],
            action_counts=list(task.action_counts),
            state_size=1 if self.private else int(np.prod(task.state_space().shape)),
            n_places=(2 * self.reach + 1) ** 2,
            agent_ids=not isinstance(task, GridTask),
            recurrent=self.private,
            discount=task.default_discount if isinstance(task, TabularTask) else DISCOUNT,
        )

    def start(self, seed: int) -> Frames:
        return self._frames(self.batch.reset(seed))

    def restart(self, which: Array) -> Frames:
        return self._frames(self.batch.reset(which=which))

    def step(self, actions: Array) -> tuple[Frames, Array, Array, Array]:
        observations, rewards, terminated, truncated = self.batch.step(actions)
        return self._frames(observations), rewards[:, 0], terminated, truncated

    def for_evaluation(self, episodes: int) -> "NativeWorlds":
        count = min(episodes, max(1, 8192 // self.batch.n_agents))
        worlds = NativeWorlds(self.task, self.limit, count)
        worlds.team = self.team
        return worlds

    def snapshot(self) -> dict[str, Array]:
        return self.batch.snapshot()

    def restore(self, snapshot: dict[str, Array]) -> Frames | None:
        try:
            self.batch.restore(snapshot)
        except InputError:  # taken under other settings
            return None
        return self._frames(self.batch.observe())

    def _frames(self, observations: Any) -> Frames:
        seen = self.team.read_joint(observations)
        state, neighbours, places = seen.state, seen.neighbours, seen.places
        if self.team.state_size and self.private:
            state = np.ones((self.count, 1), np.uint8)
        elif self.team.state_size:
            state = self.batch.state().reshape(self.count, -1)
        if self.with_neighbours:
            neighbours, offsets = self.batch.neighbours()
            offsets = offsets.clip(-self.reach, self.reach) + self.reach
            places = offsets[..., 0] * (2 * self.reach + 1) + offsets[..., 1]
        return Frames(seen.observations, seen.legal, self.batch.active(), state, neighbours, places)
