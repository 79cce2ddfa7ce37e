"""Stable-Baselines3 on coplay: two `VecEnv`s, and its PPO and DQN as coplay learners."""

from typing import Any

from coplay.envs.errors import require_extra
from coplay.envs.lazy import exports

_find = exports(
    __name__,
    {"BatchVecEnv": "vec_env", "SuperSuitVecEnv": "supersuit_env", "PPO": "ppo", "DQN": "dqn"},
)


def __getattr__(name: str) -> Any:
    if not name.startswith("_"):
        require_extra("sb3", "stable_baselines3")
    return _find(name)
