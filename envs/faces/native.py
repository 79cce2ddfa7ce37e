"""Tells a learner whether it may play our compiled rules in place of the object it was given."""

from typing import Any

from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from coplay.envs.batch import Batch
from coplay.envs.faces.aec import AECEnv
from coplay.envs.faces.parallel import ParallelEnv
from coplay.envs.faces.single import SingleEnv
from coplay.envs.faces.vector import VectorEnv
from coplay.envs.registry import make_batch
from coplay.envs.task import Task


def native_task(env: Any) -> tuple[Task, int | None] | None:
    """The task and step limit behind an id, a task, a batch or one of our faces.

    None for anyone else's environment, and for ours under a wrapper or in a subclass, since
    either may change what happens.
    """
    if isinstance(env, Task):
        return env, None
    if isinstance(env, str):
        env = make_batch(env)
    limits = []
    while type(env) in (TimeLimit, OrderEnforcing, PassiveEnvChecker):
        if type(env) is TimeLimit:
            limits.append(env._max_episode_steps)
        env = env.env
    if type(env) in (SingleEnv, VectorEnv, ParallelEnv, AECEnv):
        env = env.batch
    if type(env) is not Batch:
        return None
    return env.task, min(filter(None, [*limits, env.max_episode_steps]), default=None)
