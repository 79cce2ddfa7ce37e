"""The manual's SuperSuit recipe at full length, as a measurement for a sweep."""

from typing import Any

import pettingzoo
import supersuit
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import Logger

from coplay.baselines.runs.training import evaluation_seed
from coplay.baselines.sb3.supersuit_env import SuperSuitVecEnv

WORLDS = 16


def score(seed: int, env_id: str, steps: int, episodes: int, **settings: Any) -> float:
    """A team's mean greedy return after `steps` world steps of PPO on two stacked frames."""
    env = pettingzoo.make("parallel", env_id, **settings)
    env = supersuit.frame_stack_v1(supersuit.flatten_v0(env), 2)
    model = PPO(
        "MlpPolicy",
        SuperSuitVecEnv(env, WORLDS),
        learning_rate=1e-3,
        n_steps=32,
        batch_size=1024,
        n_epochs=2,
        gamma=0.9,
        ent_coef=0.01,
        seed=seed,
        device="cpu",
    )
    model.set_logger(Logger(None, []))
    model.learn(steps * env.max_num_agents)
    fresh = SuperSuitVecEnv(env, episodes)
    fresh.seed(evaluation_seed(seed, 0))
    mean, _ = evaluate_policy(model, fresh, fresh.num_envs, warn=False)
    return float(mean)  # type: ignore[arg-type]
