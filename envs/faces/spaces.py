"""A task's spaces: as one agent sees them, and as the one controller of a whole team does."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

from coplay.envs.task import Task


def agent_observation_space(task: Task, agent: int) -> spaces.Space[Any]:
    return _with_mask(task, task.observation_space(agent), (task.action_counts[agent],))


def joint_observation_space(task: Task) -> spaces.Space[Any]:
    count = len(task.action_counts)
    if count == 1:
        return agent_observation_space(task, 0)
    space: spaces.Space[Any] = task.observation_space(0)
    if isinstance(space, spaces.Discrete):
        sizes: Any = [task.observation_space(agent).n for agent in range(count)]  # type: ignore[union-attr]
        space = spaces.MultiDiscrete(sizes)
    else:
        space = batch_space(space, count)
    return _with_mask(task, space, (count, max(task.action_counts)))


def joint_action_space(task: Task) -> spaces.Space[Any]:
    counts = task.action_counts
    return spaces.Discrete(counts[0]) if len(counts) == 1 else spaces.MultiDiscrete(list(counts))


def pick(observations: Any, index: Any) -> Any:
    """Index a batch's observations, with or without their masks."""
    if isinstance(observations, dict):
        return {key: array[index] for key, array in observations.items()}
    return observations[index]


def _with_mask(task: Task, space: spaces.Space[Any], shape: tuple[int, ...]) -> spaces.Space[Any]:
    if not task.action_mask:
        return space
    return spaces.Dict(observation=space, action_mask=spaces.Box(0, 1, shape, np.int8))
