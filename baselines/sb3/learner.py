"""What makes a Stable-Baselines3 algorithm a coplay learner: world steps and exact resuming."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, ClassVar, TypeVar

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from pydantic import Field
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize

from coplay.agents.learner import Learner
from coplay.agents.solvers import exploitability
from coplay.baselines.sb3 import checkpoint
from coplay.baselines.sb3.tuned import DEFAULT_STEPS, TUNED
from coplay.baselines.sb3.vec_env import BatchVecEnv, by_slot, discrete_sizes, task_and_limit
from coplay.envs.batch import MAX_BYTES, Batch
from coplay.envs.compiling import Array
from coplay.envs.errors import InputError
from coplay.envs.randomness import streams
from coplay.envs.settings import Settings
from coplay.envs.tabular.task import Game
from coplay.envs.task import TeamTask


class BaselineSettings(Settings):
    learning_rate: float = Field(1e-3, gt=0, le=1, description="Adam's step size.")
    discount: float = Field(0.99, ge=0, le=1, description="γ.")
    hidden: int = Field(64, ge=1, le=4096, description="Units in each of two hidden layers.")
    worlds: int = Field(32, ge=1, description="Worlds that are played at once.")
    cut_off: int | None = Field(
        None, ge=1, description="Cut training episodes off this early, to see more beginnings."
    )


SettingsT = TypeVar("SettingsT", bound=BaselineSettings)


class Baseline(Learner[SettingsT]):
    """One policy, shared by a team's agents. In a game it plays one side against the `opponent`.

    Learning goes in rounds of play that end with an update. A round is put off until `steps`
    covers all of it, since playing a part of one would not change the policy.
    """

    counters: ClassVar[tuple[str, ...]]
    """The algorithm's attributes that carry over from round to round."""
    return_spread: ClassVar[float] = 1.0
    """Rewards are scaled until discounted returns have this standard deviation."""

    def __init__(self, env: Any, *, seed: int | None = None, **settings: Any) -> None:
        tuned = TUNED.get((type(task_and_limit(env)[0]).__name__, self.name), {})
        super().__init__(env, seed=seed, **{**tuned, **settings})

    @property
    def default_steps(self) -> int:
        """How long `coplay train` runs unless it is told."""
        self._require_env()
        return DEFAULT_STEPS.get(type(self._task).__name__, 100_000)

    def predict(self, observation: Any) -> Any:
        """The greedy action, or a team's, for an observation of `gymnasium.make`'s environment."""
        if isinstance(observation, dict):
            observation = observation["observation"]
        counts = self.sizes["actions"]
        shape = (len(counts), *self.sizes["shape"])
        given = np.asarray(observation)
        if given.shape != (shape if len(counts) > 1 else shape[1:]):
            raise InputError(f"an observation of shape {given.shape} does not fit {self.sizes}")
        sizes = self.sizes["observations"]
        if sizes and (given.dtype.kind not in "iu" or ((given < 0) | (given >= sizes)).any()):
            raise InputError(f"the observation {given} is not among the {sizes} that exist")
        actions = self._greedy(given.reshape(1, *shape))[0]
        return actions if len(counts) > 1 else int(actions[0])

    @property
    def policy(self) -> Array:
        """The greedy action in each state, for a solver or as a game's `opponent`."""
        sizes = self.sizes["observations"]
        if len(sizes) != 1:
            raise AttributeError("only one agent with Discrete observations has a policy table")
        # In pieces, as each state becomes a one-hot row.
        pieces = np.array_split(np.arange(sizes[0])[:, None], sizes[0] // 256 + 1)
        return np.concatenate([self._greedy(piece)[:, 0] for piece in pieces])

    @property
    def player(self) -> int:
        """The side that it plays in a game."""
        return int(self.sizes["player"])

    def metrics(self) -> dict[str, float]:
        if self.has_env and isinstance(game := self._task, Game):
            with suppress(InputError):  # only a fixed-sum game has a value to fall short of
                criterion = game.default_discount, game.last_step
                loss = exploitability(game.model, self.policy, *criterion, game.player)
                return {"exploitability": loss}
        return {}

    @property
    @abstractmethod
    def _round(self) -> int:
        """The world steps in one round."""

    @property
    @abstractmethod
    def _kept(self) -> int:
        """The number of world observations that the algorithm holds in memory."""

    @abstractmethod
    def _algorithm(self, env: VecEnv) -> BaseAlgorithm: ...

    @abstractmethod
    def _preferences(self, observations: torch.Tensor) -> torch.Tensor:
        """Logits or Q values, [slot, action]. SB3's `predict` takes three times as long."""

    def _attach(self, env: Any) -> dict[str, Any]:
        task, self._limit = task_and_limit(env)
        if task.action_mask:
            task = task.replace(action_mask=False)
        # A team learns from the reward that was asked for, and is scored on the team's.
        self._task = task if isinstance(task, TeamTask) else task.for_one_controller()
        space = self._task.observation_space(0)
        return {
            "actions": list(self._task.action_counts),
            "observations": discrete_sizes(self._task),
            "shape": list(space.shape or ()),
            "dtype": str(space.dtype),
            "player": getattr(task, "player", 0),
        }

    def _build(self) -> None:
        self._check_memory()
        self.normaliser = _Normaliser(
            self._worlds() if self.has_env else _stand_in(self.sizes),
            norm_obs=np.dtype(self.sizes["dtype"]).kind == "f",
            gamma=self.settings.discount,
        )
        self.normaliser.scale = self.return_spread
        with _own_randomness():
            torch.default_generator.manual_seed(self._stream(1))
            self.model = self._algorithm(self.normaliser)
        self.model.set_logger(Logger(None, []))  # the default makes a folder on every `learn`
        if self.has_env:
            self.normaliser.seed(self._stream(2))
            self.model.learn(0)

    def _worlds(self) -> VecEnv:
        limit = min(filter(None, [self._limit, self.settings.cut_off]), default=None)
        return BatchVecEnv(Batch(self._task, max_episode_steps=limit), self.settings.worlds)

    def _check_memory(self) -> None:
        one = math.prod(self.sizes["shape"]) * np.dtype(self.sizes["dtype"]).itemsize
        size = self._kept * len(self.sizes["actions"]) * (one + 32)
        if self.has_env and size > MAX_BYTES:
            raise InputError(
                f"{self.name} would store {size / 2**30:,.0f} GiB of experience with these "
                f"settings; the limit is {MAX_BYTES >> 30} GiB"
            )

    def _stream(self, purpose: int) -> int:
        return int(streams(self.seed, 1, purpose).item()) >> 32

    def _learn(self, steps: int) -> None:
        goal = self.steps + steps
        with _own_randomness():
            for index in range(self.steps // self._round, goal // self._round):
                # Seeding each round leaves no generator to save.
                entropy = np.random.SeedSequence(self.seed, spawn_key=(3, index))
                first, second, third = entropy.generate_state(3).tolist()
                np.random.seed(first)  # noqa: NPY002
                torch.default_generator.manual_seed(second)
                self.model.action_space.seed(third)
                self.model.learn(1, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
                self.steps = (index + 1) * self._round
        self.steps = goal

    def _greedy(self, observations: Array) -> Array:
        """Actions [world, agent] for observations [world, agent, ...]."""
        seen = self.normaliser.normalize_obs(by_slot(observations, self.sizes["observations"]))
        with torch.inference_mode():
            chosen = self._preferences(torch.tensor(seen)).argmax(1)
        actions = chosen.numpy().reshape(len(observations), -1)
        return np.where(actions < self.sizes["actions"], actions, 0)

    def _evaluate(self, episodes: int, seed: int) -> Array:
        batch = Batch(self._task.for_one_controller(), episodes, max_episode_steps=self._limit)
        observations = batch.reset(seed)
        returns, playing = np.zeros(episodes), np.ones(episodes, bool)
        actions = np.zeros((episodes, batch.n_agents), np.int64)
        while playing.any():
            actions[playing] = self._greedy(observations[playing])
            observations, rewards, terminated, truncated = batch.step(actions)
            returns += rewards[:, 0] * playing
            playing &= ~(terminated | truncated)
        return returns

    def _arrays(self) -> dict[str, Array]:
        if not self.has_env:
            return self._loaded
        return checkpoint.take(self.model, self.normaliser, self.counters)

    def _restore(self, arrays: dict[str, Array]) -> None:
        checkpoint.restore_policy(self.model, self.normaliser, arrays)
        if self.has_env:
            checkpoint.restore_progress(self.model, self.normaliser, arrays)
        else:
            self._loaded = arrays


class _Normaliser(VecNormalize):
    scale = 1.0

    def normalize_reward(self, reward: Array) -> Array:
        scaled: Array = self.scale * super().normalize_reward(reward)
        return scaled

    def get_original_obs(self) -> Any:
        """With a second axis, without which SB3's DQN fails at the end of an episode."""
        observations: Any = super().get_original_obs()
        return observations[:, None] if observations.ndim == 1 else observations


@contextmanager
def _own_randomness() -> Iterator[None]:
    """SB3 draws from NumPy's and torch's global generators. Give them back as they were."""
    state = np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        np.random.set_state(state)  # noqa: NPY002


def _stand_in(sizes: dict[str, Any]) -> VecEnv:
    """Spaces without a world, from which SB3 can build a policy."""
    env: gymnasium.Env[Any, Any] = gymnasium.Env()
    env.action_space = spaces.Discrete(max(sizes["actions"]))
    env.observation_space = (
        spaces.Discrete(sum(sizes["observations"]))
        if sizes["observations"]
        else spaces.Box(-np.inf, np.inf, sizes["shape"])
    )
    return DummyVecEnv([lambda: env])
