"""Picks the arena for an environment."""

from typing import Any

import gymnasium
import pettingzoo

from coplay.agents.tabular.arena import Arena
from coplay.agents.tabular.compiled_arena import CompiledArena
from coplay.agents.tabular.outside_arena import GymnasiumArena, ParallelArena, TeamArena
from coplay.envs.errors import InputError
from coplay.envs.faces.native import native_task
from coplay.envs.registry import ids
from coplay.envs.tabular.task import Game


def open_arena(env: Any, player: int | None, seed: int) -> Arena:
    """The compiled loop where it would change nothing, and otherwise step by step."""
    if isinstance(env, str) and env in gymnasium.registry and env not in ids():
        env = gymnasium.make(env)
    native = native_task(env)
    if native is not None:
        task, limit = native
        if isinstance(task, Game):
            return CompiledArena(task, limit, task.player if player is None else player, seed)
        numbered = isinstance(task.discretised().observation_space(0), gymnasium.spaces.Discrete)
        if numbered and len(task.action_counts) == 1:
            return CompiledArena(task, limit, 0, seed)
        return TeamArena(task, limit, seed)
    if isinstance(env, gymnasium.Env):
        return GymnasiumArena(env, seed)
    if isinstance(env, pettingzoo.ParallelEnv):
        return ParallelArena(env, player or 0, seed)
    kind = type(env).__name__
    raise InputError(f"a tabular learner needs a Gymnasium Env or a ParallelEnv, not {kind}")
