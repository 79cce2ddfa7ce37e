"""Deep Q-learning (Mnih et al. 2015), as Stable-Baselines3 implements it."""

from typing import Any

import stable_baselines3
import torch
from pydantic import Field
from stable_baselines3.common.vec_env import VecEnv

from coplay.baselines.sb3.learner import Baseline, BaselineSettings


class DQNSettings(BaselineSettings):
    replay: int = Field(20_000, ge=1, description="World steps that the replay buffer holds.")
    batch_size: int = Field(
        256, ge=1, le=65_536, description="Agent transitions in the update after each step."
    )
    warm_up: int = Field(1_000, ge=0, description="World steps of random play before learning.")
    target_every: int = Field(50, ge=1, description="Updates between copies to the target network.")
    epsilon: float = Field(0.05, ge=0, le=1, description="The final chance of a random step.")
    explore_steps: int = Field(40_000, ge=1, description="World steps over which ε falls from 1.")


class DQN(Baseline[DQNSettings]):
    """Stable-Baselines3's DQN, with one Q-network for all of a team's agents."""

    name = "dqn"
    settings_type = DQNSettings
    counters = ("_last_original_obs", "_n_calls", "exploration_rate")
    # SB3's Huber loss learns a median where errors pass 1, and so would ignore rare large rewards.
    return_spread = 0.2

    @property
    def _round(self) -> int:
        return self.settings.worlds

    @property
    def _kept(self) -> int:
        return 2 * max(self.settings.replay, self.settings.worlds)

    def _algorithm(self, env: VecEnv) -> stable_baselines3.DQN:
        settings = self.settings
        agents = len(self.sizes["actions"])  # SB3 counts agent steps
        model = stable_baselines3.DQN(
            "MlpPolicy",
            env,
            learning_rate=settings.learning_rate,
            buffer_size=settings.replay * agents if self.has_env else 1,
            learning_starts=settings.warm_up * agents,
            batch_size=settings.batch_size,
            gamma=settings.discount,
            train_freq=1,
            target_update_interval=settings.target_every * env.num_envs,
            policy_kwargs={"net_arch": [settings.hidden] * 2, "optimizer_kwargs": {"fused": True}},
            device="cpu",
        )
        # SB3's own schedule runs over one call of `learn`, which here is one round.
        model.exploration_schedule = lambda _: self._epsilon(model.num_timesteps // agents)
        model.exploration_rate = 1.0
        return model

    def _preferences(self, observations: torch.Tensor) -> torch.Tensor:
        policy: Any = self.model.policy
        values: torch.Tensor = policy.q_net(observations)
        return values

    def _epsilon(self, steps: int) -> float:
        left = max(0.0, 1 - steps / self.settings.explore_steps)
        return self.settings.epsilon + (1 - self.settings.epsilon) * left
