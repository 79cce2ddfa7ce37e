"""What the tabular learners share: seating an opponent, playing and saving."""

import contextlib
from abc import abstractmethod
from typing import Any, ClassVar, Literal, Self, TypeVar

import numpy as np
from pydantic import Field

from coplay.agents import learner_type
from coplay.agents.learner import Learner
from coplay.agents.solvers.bellman import require_fixed_sum
from coplay.agents.solvers.policies import best_response, exploitability
from coplay.agents.tabular.arena import EPISODES, TOTAL
from coplay.agents.tabular.compiled_arena import CompiledArena
from coplay.agents.tabular.indexing import Indexer
from coplay.agents.tabular.opening import open_arena
from coplay.agents.tabular.outside_arena import TeamArena
from coplay.agents.tabular.player import Fixed, Mind, Player
from coplay.envs.compiling import Array
from coplay.envs.errors import InputError
from coplay.envs.randomness import choose, streams
from coplay.envs.settings import Settings, whole_number
from coplay.envs.tabular.task import Game

_CHUNK = 1 << 18
"""Compiled code cannot be interrupted, so it returns to Python after this many steps."""

_RESPONSE_INTERVAL = 1000
"""The best-responding opponent catches up with the learner after this many steps."""

_LEARNER, _OPPONENT, _PREDICT, _RIVAL = range(1, 5)
"""The purposes for which a seed gives streams."""


class TabularSettings(Settings):
    discount: float | None = Field(
        None,
        ge=0,
        lt=1,
        description="γ. By default the task's usual one if that is below 1, or else 0.99.",
    )
    opponent: (
        Literal["random", "minimax", "best_response", "self", "q-learning", "rmax", "minimax-q"]
        | None
    ) = Field(
        None,
        description='Whom to train against in a game: "random", "minimax", "best_response", '
        "\"self\" or a learner's name. By default the environment's own, or else random.",
    )
    player: int | None = Field(
        None, ge=0, le=1, description="The learner's side in a game. By default the environment's."
    )


SettingsT = TypeVar("SettingsT", bound=TabularSettings)


class TabularLearner(Learner[SettingsT]):
    """A subclass supplies a `mind`, the `memory` that it works on, and the `policy` found."""

    mind: ClassVar[Mind]
    needs_fixed_sum: ClassVar[bool] = False
    memory: Any
    rival: Player
    """The opponent in training."""

    @property
    @abstractmethod
    def policy(self) -> Array:
        """Probabilities [state, action], without exploration."""

    @abstractmethod
    def _new_memory(self, rng: Array) -> Any: ...

    def attend(self) -> None:
        """See `Player.attend`."""

    @property
    def default_steps(self) -> int:
        """How long a run lasts unless it is told."""
        usual = 1_000_000 if isinstance(self.arena, CompiledArena) else 100_000
        return getattr(self.arena.task, "tabular_steps", usual)

    def learn(self, steps: int, opponent: Any = None) -> Self:
        """`opponent` stands in for this call: a policy, or a tabular learner, which learns too."""
        if opponent is None:
            return super().learn(steps)
        self._require_env()
        self._play(self._seat(opponent), whole_number("steps", steps, 0))
        return self

    def predict(self, observation: Any) -> Any:
        """An action from `policy`, drawn at random where that is mixed."""
        if isinstance(observation, dict) and set(observation) == {"observation", "action_mask"}:
            observation = observation["observation"] if self.sizes["masked"] else observation
        if self.sizes["discretised"] and np.ndim(observation):
            self._require_env()
            observation = self.arena.task.discretise(observation)  # type: ignore[union-attr]
        strategy = self._strategy(self._states.number(observation))
        return self._actions.point(choose(self._predict_rng, strategy))

    @abstractmethod
    def _strategy(self, state: int) -> Array:
        """One row of `policy`."""

    def metrics(self) -> dict[str, float]:
        """The reward collected while learning, in all and per step, and in one of our fixed-sum
        games the exact exploitability of `policy` under the game's usual discount."""
        self._require_env()
        total, game = float(self.arena.tally[TOTAL]), self.arena.task
        metrics = {"total_reward": total, "average_reward": total / max(self.steps, 1)}
        if isinstance(game, Game) and isinstance(self.arena, CompiledArena):
            with contextlib.suppress(InputError):  # a general-sum game has none
                gap = exploitability(
                    game.model, self.policy, game.default_discount, None, self.player
                )
                metrics["exploitability"] = gap
        return metrics

    def _attach(self, env: Any) -> dict[str, Any]:
        arena = self.arena = open_arena(env, self.settings.player, self.seed)
        self._env, task = env, arena.task
        if self.settings.opponent is not None and not arena.two_sided:
            raise InputError("the opponent setting needs a two-player game, unwrapped or Parallel")
        if self.settings.player not in (None, arena.seat):
            raise InputError(f"this environment has no player={self.settings.player} to choose")
        if self.needs_fixed_sum:
            arena.needs_fixed_sum = type(self).__name__
            if isinstance(task, Game):
                require_fixed_sum(task.model, arena.needs_fixed_sum)
        usual = getattr(task, "default_discount", 1)
        discount = self.settings.discount
        return {
            "states": list(arena.states[0]),
            "actions": list(arena.actions[0]),
            "replies": arena.actions[1].n,
            "player": arena.seat,
            "discount": (usual if usual < 1 else 0.99) if discount is None else discount,
            "masked": isinstance(arena, CompiledArena | TeamArena),
            "discretised": isinstance(arena, CompiledArena) and hasattr(task, "discretise"),
        }

    def _build(self) -> None:
        self._states, self._actions = (
            Indexer(*self.sizes["states"]),
            Indexer(*self.sizes["actions"]),
        )
        self.shape = self._states.n, self._actions.n, self.sizes["replies"]
        """The numbers of states, of own actions and of the adversary's."""
        self.player: int = self.sizes["player"]
        self.discount: float = self.sizes["discount"]
        self.memory = self._new_memory(streams(self.seed, 1, _LEARNER)[0])
        self._predict_rng = streams(self.seed, 1, _PREDICT)[0]
        self._surroundings: dict[str, Array] = {}
        if self.has_env:
            self.rival = self._named_rival()

    def _named_rival(self) -> Player:
        name = self.settings.opponent
        if name in (None, "random", "minimax", "best_response"):
            if name in ("minimax", "best_response") and not isinstance(self.arena.task, Game):
                raise InputError(f"the opponent {name!r} needs one of our games, for its model")
            policy = self.arena.opponent_policy("random" if name == "best_response" else name)
            return Fixed(policy, streams(self.seed, 1, _OPPONENT)[0])
        kind: Any = type(self) if name == "self" else learner_type(str(name))
        settings = self.settings.given() if name == "self" else {"discount": self.discount}
        settings |= {"opponent": None, "player": 1 - self.player}
        rival: Player = kind(self._env, seed=streams(self.seed, 1, _RIVAL).item(), **settings)
        return rival

    def _seat(self, guest: Any) -> Player:
        if not self.arena.two_sided:
            raise InputError("an opponent needs a two-player game, unwrapped or Parallel")
        shape = self.arena.states[1].n, self.arena.actions[1].n
        if isinstance(guest, TabularLearner):
            if guest.player == self.player or guest.shape != (*shape, self.shape[1]):
                raise InputError(f"the opponent must be player={1 - self.player} of the same game")
            return guest
        return Fixed(self.arena.opponent_policy(guest), self.rival.memory.rng)

    def _learn(self, steps: int) -> None:
        if self.settings.opponent != "best_response":
            self._play(self.rival, steps)
            return
        end, game = self.steps + steps, self.arena.task
        assert isinstance(game, Game)
        discount = self.discount if self.discount < 1 else 0.99  # near enough to the average
        while self.steps < end:
            if self.steps % _RESPONSE_INTERVAL == 0:
                reply = best_response(game.model, self.policy, discount, None, 1 - self.player)
                self.rival.memory.policy[:] = reply.policy
            due = _RESPONSE_INTERVAL - self.steps % _RESPONSE_INTERVAL
            self._play(self.rival, min(due, end - self.steps))

    def _play(self, rival: Player, steps: int) -> None:
        end = self.steps + steps
        while self.steps < end:
            played = self.arena.play(self, rival, min(end - self.steps, _CHUNK))
            self.steps += played
            if isinstance(rival, TabularLearner):
                rival.steps += played
            self.attend()
            rival.attend()

    def _evaluate(self, episodes: int, seed: int) -> Array:
        """Against the environment's own opponent, or a random one, whoever it trained against."""
        arena, returns = self.arena.fresh(seed), np.zeros(episodes)
        own = Fixed(self.policy, streams(seed, 1, _LEARNER)[0])
        other = Fixed(self.arena.opponent_policy(), streams(seed, 1, _OPPONENT)[0])
        while arena.tally[EPISODES] < episodes:
            arena.play(own, other, _CHUNK, returns)
        return returns

    def _arrays(self) -> dict[str, Array]:
        arrays = {**_packed("memory", self.memory._asdict()), "predict_rng": self._predict_rng}
        if not self.has_env:
            return self._surroundings | arrays
        arena, rival = self.arena.snapshot(), self.rival.memory._asdict()
        return arrays | _packed("arena", arena) | _packed("rival", rival)

    def _restore(self, arrays: dict[str, Array]) -> None:
        self.memory = self.memory._replace(**_unpacked("memory", arrays))
        self._predict_rng = arrays["predict_rng"]
        if not self.has_env:
            self._surroundings = arrays
            return
        self.arena.restore(_unpacked("arena", arrays))
        rival: Any = self.rival
        saved = _unpacked("rival", arrays)
        if self.settings.opponent is None:
            del saved["policy"]  # the opponent is that of the environment given now
        rival.memory, rival.steps = rival.memory._replace(**saved), self.steps


def _packed(prefix: str, values: dict[str, Any]) -> dict[str, Array]:
    return {f"{prefix}.{k}": v for k, v in values.items() if isinstance(v, np.ndarray)}


def _unpacked(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    return {k.partition(".")[2]: v for k, v in arrays.items() if k.startswith(f"{prefix}.")}
