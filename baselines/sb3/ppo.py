"""Proximal policy optimisation (Schulman et al. 2017), as Stable-Baselines3 implements it."""

from typing import Any, Self

import stable_baselines3
import torch
from pydantic import Field, model_validator
from stable_baselines3.common.vec_env import VecEnv

from coplay.baselines.sb3.learner import Baseline, BaselineSettings


class PPOSettings(BaselineSettings):
    rollout: int = Field(32, ge=2, description="Steps of each world between updates.")
    epochs: int = Field(2, ge=1, description="Passes over each rollout.")
    minibatches: int = Field(4, ge=1, description="Gradient steps in each pass.")
    gae_lambda: float = Field(0.95, ge=0, le=1, description="λ of the advantage estimate.")
    clip_range: float = Field(0.2, gt=0, description="How far a probability ratio may leave 1.")
    entropy: float = Field(0.01, ge=0, description="The weight of the entropy bonus.")

    @model_validator(mode="after")
    def _divides(self) -> Self:
        size, rest = divmod(self.worlds * self.rollout, self.minibatches)
        if rest or size < 2:
            raise ValueError(
                f"worlds × rollout = {self.worlds * self.rollout} steps do not split into "
                f"minibatches={self.minibatches} equal parts of at least 2"
            )
        return self


class PPO(Baseline[PPOSettings]):
    """Stable-Baselines3's PPO, with one policy for all of a team's agents."""

    name = "ppo"
    settings_type = PPOSettings
    counters = ("_last_episode_starts",)

    @property
    def _round(self) -> int:
        return self.settings.worlds * self.settings.rollout

    @property
    def _kept(self) -> int:
        return self._round

    def _algorithm(self, env: VecEnv) -> stable_baselines3.PPO:
        settings = self.settings
        samples = env.num_envs * settings.rollout
        return stable_baselines3.PPO(
            "MlpPolicy",
            env,
            learning_rate=settings.learning_rate,
            n_steps=settings.rollout,
            batch_size=samples // settings.minibatches if self.has_env else samples,
            n_epochs=settings.epochs,
            gamma=settings.discount,
            gae_lambda=settings.gae_lambda,
            clip_range=settings.clip_range,
            ent_coef=settings.entropy,
            policy_kwargs={
                "net_arch": [settings.hidden] * 2,
                "optimizer_kwargs": {"eps": 1e-5, "fused": True},
            },
            device="cpu",
        )

    def _preferences(self, observations: torch.Tensor) -> torch.Tensor:
        policy: Any = self.model.policy
        hidden = policy.mlp_extractor.forward_actor(policy.extract_features(observations))
        logits: torch.Tensor = policy.action_net(hidden)
        return logits
