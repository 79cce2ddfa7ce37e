"""The one trainer: it owns collection, replay, targets, masks and checkpoints."""

import json
from collections import defaultdict
from dataclasses import asdict, replace
from typing import Any, ClassVar

import numpy as np
import torch

from coplay.agents.decomposition.collection import Collector, greedy_returns
from coplay.agents.decomposition.credit import Moment, moments
from coplay.agents.decomposition.devices import find_device, repeatable
from coplay.agents.decomposition.frames import Team
from coplay.agents.decomposition.method import Method
from coplay.agents.decomposition.minibatch import transitions
from coplay.agents.decomposition.optimiser import Optimiser
from coplay.agents.decomposition.outside import OutsideWorld
from coplay.agents.decomposition.prediction import Predictor
from coplay.agents.decomposition.replay import NO_FRAME, Replay
from coplay.agents.decomposition.settings import TrainerSettings
from coplay.agents.decomposition.worlds import NativeWorlds, Worlds
from coplay.agents.learner import Learner
from coplay.envs.compiling import Array
from coplay.envs.errors import InputError
from coplay.envs.faces.native import native_task
from coplay.envs.settings import whole_number
from coplay.envs.task import TeamTask

LEAST_ERROR = 0.02
"""Added to each error, so that every step is replayed now and then."""


class Decomposition(Learner[TrainerSettings]):
    """A subclass names a `Method`. The learned policy is that of the target network, whose
    averaged weights play more steadily than the latest ones."""

    method_type: ClassVar[type[Method]]
    settings_type: type[TrainerSettings] = TrainerSettings
    task_defaults: ClassVar[dict[type, dict[str, Any]]] = {}
    """Other default settings for some classes of task."""
    default_steps = 300_000
    """How long `coplay train` runs."""

    def predict(self, observation: Any) -> Any:
        """Actions [..., agent] for observations [..., agent, ...], or a dict for a dict by agent.

        Recurrent agents remember each call: use `start_episode` when an episode starts.
        """
        return self._predictor(observation)[0]

    def action_values(self, observation: Any) -> Array:
        """What `predict` maximises, [world, agent, action], in the units of the rewards."""
        return self._predictor(observation)[1] * self.reward_scale

    def evaluate(self, episodes: int = 100, seed: int = 0, env: Any = None) -> Array:
        """As `Learner.evaluate`; given an `env`, such as a larger team's, it plays there."""
        if env is None:
            return super().evaluate(episodes, seed)
        worlds = self._open(env)
        self.team.require_fit(worlds.describe())
        worlds.team = self.team
        return self._returns(worlds, whole_number("episodes", episodes, 1), seed)

    def episode(self, seed: int = 0) -> list[Moment]:
        """A greedy episode of one of our environments, with each agent's credit at each step."""
        self._require_env()
        if not isinstance(self._worlds, NativeWorlds):
            raise InputError("episode needs one of coplay's environments, without a wrapper")
        world = self._worlds.for_evaluation(1)
        world.with_neighbours = self.method.needs_neighbours
        return list(moments(world, self.method, self.settings.hidden_size, self.reward_scale, seed))

    def start_episode(self) -> None:
        self._predictor = Predictor(self.team, self.method.agents, self.settings.hidden_size)

    @property
    def method(self) -> Method:
        """The networks that `predict` and `evaluate` use."""
        return self._optimiser.target

    @property
    def reward_scale(self) -> float:
        """The networks' unit: the root mean square of the first rewards that were not zero."""
        return self._scale or 1.0

    def metrics(self) -> dict[str, float]:
        epsilon = self.settings.epsilon(self._played)
        return {"epsilon": epsilon, "updates": self.updates, "loss": self._loss}

    def _attach(self, env: Any) -> dict[str, Any]:
        self._worlds = self._open(env)
        defaults = self.task_defaults.get(type(getattr(self._worlds, "task", None)), {})
        settings = self.settings = self.settings_type(**defaults | self.settings.given())
        self._worlds.with_neighbours = self.method_type.needs_neighbours
        team = self._worlds.describe()
        given = {name: getattr(settings, name) for name in ("agent_ids", "recurrent", "discount")}
        team = replace(team, **{name: value for name, value in given.items() if value is not None})
        if not self.method_type.needs_state:
            team = replace(team, state_size=0)
        alike = team.alike and len(set(team.action_counts)) == 1
        if alike and settings.shared_weights and not (team.agent_ids or team.state_size):
            one = {"layouts": team.layouts[:1], "action_counts": team.action_counts[:1]}
            team = replace(team, names=[], **one)  # type: ignore[arg-type]
        return asdict(team)

    def _open(self, env: Any) -> Worlds:
        neighbours = getattr(self.settings, "neighbours", None)
        if (native := native_task(env)) is None:
            return OutsideWorld(env, self.settings.team_reward, neighbours)
        if not isinstance(native[0], TeamTask):
            raise InputError(f"{self.name} trains teams, and {type(native[0]).__name__} has none")
        if neighbours is not None:
            raise InputError("neighbours= is for outside environments; this one reports its own")
        return NativeWorlds(*native, self.settings.num_envs)

    def _build(self) -> None:
        self.team, self._device = Team(**self.sizes), find_device(self.settings.device)
        self._rng = np.random.default_rng([self.seed, 1])
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(self._rng.integers(2**63)))
            method = self.method_type(self.team, self.settings)
        self._optimiser = Optimiser(method.to(self._device), self.settings)
        self._played, self.updates, self._scale, self._loss = 0, 0, 0.0, 0.0
        self._experience: dict[str, dict[str, Array]] = {}
        self.start_episode()
        if self.has_env:
            self._worlds.team = self.team
            self._collector = Collector(self._worlds, self.settings, self._rng)

    def _learn(self, steps: int) -> None:
        """The worlds step together, so up to `num_envs` − 1 steps wait for the next call."""
        settings, count, goal = self.settings, self._worlds.count, self.steps + steps
        agents = self._optimiser.method.agents
        with repeatable(self._device):
            while self._played + count <= goal:
                self._collector.step(agents, settings.epsilon(self._played), self.reward_scale)
                self._played += count
                self.steps = max(self.steps, self._played)
                due = (self._played - settings.warm_up_steps) // settings.steps_per_update
                while self.updates < due:
                    self._update(self._collector.replay)
        self.steps = goal

    def _update(self, replay: Replay) -> None:
        settings, optimiser = self.settings, self._optimiser
        if not self._scale and len(paid := replay["rewards"][replay["rewards"] != 0]):
            self._scale = float(np.sqrt(np.square(paid, dtype=np.float64).mean()))
        chains = replay.sample(settings.batch_size, self._rng)
        starts, sequences = chains[0], (chains[1:] != NO_FRAME).nonzero()[1]
        batch = transitions(replay, chains, self.team.discount, self.reward_scale, self._device)
        annealed = optimiser.method.annealed = settings.annealed(self._played)
        losses = optimiser.method.loss(batch, optimiser.target)
        if losses.shape != batch.rewards.shape:
            raise InputError(f"{self.name}'s loss must have shape [step], not {list(losses.shape)}")
        weights = replay["priorities"][starts[sequences]] ** -(0.5 + 0.5 * annealed)
        loss = losses @ batch.now.tensor((weights / weights.sum()).astype(np.float32))
        self._loss = loss.item()
        if not np.isfinite(self._loss):
            raise InputError(f"the loss is {self._loss} at step {self.steps}: lower learning_rate")
        optimiser.descend(loss, settings.step_size(self._played))
        errors = np.sqrt(np.bincount(sequences, losses.numpy(force=True)) / np.bincount(sequences))
        replay.prioritise(starts, (errors + LEAST_ERROR) ** settings.prioritisation)
        self.updates += 1

    def _evaluate(self, episodes: int, seed: int) -> Array:
        self._collector.interrupted |= isinstance(self._worlds, OutsideWorld)
        return self._returns(self._worlds, episodes, seed)

    def _returns(self, worlds: Worlds, episodes: int, seed: int) -> Array:
        worlds, hidden_size = worlds.for_evaluation(episodes), self.settings.hidden_size
        with repeatable(self._device):
            return greedy_returns(worlds, self.method.agents, hidden_size, episodes, seed)

    def _arrays(self) -> dict[str, Array]:
        scalars = [self._played, self.updates, self._scale, self._loss]
        text = json.dumps([scalars, self._rng.bit_generator.state])
        groups = (self._collector.snapshot() if self.has_env else self._experience) | {
            "networks": {name: t.numpy(force=True) for name, t in self._optimiser.tensors.items()},
            "trainer": {"progress": np.frombuffer(text.encode(), np.uint8)},
        }
        return {f"{g}.{name}": a for g, arrays in groups.items() for name, a in arrays.items()}

    def _restore(self, arrays: dict[str, Array]) -> None:
        groups: dict[str, dict[str, Array]] = defaultdict(dict)
        for key, array in arrays.items():
            group, _, name = key.partition(".")
            groups[group][name] = array
        for name, tensor in self._optimiser.tensors.items():
            if groups["networks"][name].shape != tensor.shape:
                raise InputError("the saved weights do not fit networks with these settings")
            tensor.copy_(torch.tensor(groups["networks"][name]))
        scalars, self._rng.bit_generator.state = json.loads(groups["trainer"]["progress"].tobytes())
        self._played, self.updates, self._scale, self._loss = scalars
        if self.has_env:
            self._collector.restore(groups)
        else:
            self._experience = groups
