"""An episode of a learned policy, with the credit that the method gives each agent."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from coplay.agents.decomposition.acting import Actors
from coplay.agents.decomposition.method import Method
from coplay.agents.decomposition.minibatch import Teams
from coplay.agents.decomposition.worlds import LONGEST_EPISODE, NativeWorlds
from coplay.envs.compiling import Array
from coplay.envs.task import Task


class Moment(NamedTuple):
    """Arrays are [agent, ...]. `world` is a copy that `task.draw` takes."""

    task: Task
    world: Any
    observations: Array
    active: Array
    actions: Array
    credit: Array


def moments(
    worlds: NativeWorlds, method: Method, hidden_size: int, reward_scale: float, seed: int
) -> Iterator[Moment]:
    """Each moment of an episode in the one world of `worlds`, the last included."""
    frames, device = worlds.start(seed), next(method.parameters()).device
    actors = Actors(worlds.team, frames.active.shape, hidden_size)
    terminated = truncated = np.zeros(1, bool)
    for _ in range((worlds.limit or LONGEST_EPISODE) + 1):
        teams = Teams(frames._asdict(), np.zeros(1, int), device)
        teams.histories = actors.histories(frames)
        actions = actors.act(actors.values(method.agents, frames), frames)
        with torch.no_grad():
            credit = teams.by_agent(method.credit(teams, teams.tensor(actions[frames.active])))
        world = type(worlds.batch.worlds)(*(array.copy() for array in worlds.batch.world(0)))
        scaled = credit[0].numpy(force=True) * reward_scale * ~terminated
        yield Moment(
            worlds.task, world, frames.observations[0], frames.active[0], actions[0], scaled
        )
        if terminated[0] or truncated[0]:
            return
        frames, _, terminated, truncated = worlds.step(actions)
