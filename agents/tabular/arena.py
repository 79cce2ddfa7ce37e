"""Where tabular players meet an environment."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from coplay.agents.tabular.indexing import Indexer
from coplay.agents.tabular.player import Player
from coplay.envs.compiling import Array, jitable
from coplay.envs.tabular.task import Game
from coplay.envs.tabular.validation import distributions
from coplay.envs.task import Task

TOTAL, EPISODE_RETURN, EPISODES, STATE = range(4)
"""The places in `Arena.tally`, all from the first player's side."""

NO_RETURNS = np.zeros(0)

EVALUATION_LIMIT = 10_000
"""Where evaluation cuts off an episode if the environment has no limit of its own."""


@jitable
def record(tally: Array, returns: Array, reward: float, next_state: int, ended: bool) -> bool:
    """Count one step. Has it filled `returns`?"""
    tally[TOTAL] += reward
    tally[EPISODE_RETURN] += reward
    tally[STATE] = next_state
    if not ended:
        return False
    episode = int(tally[EPISODES])
    if episode < len(returns):
        returns[episode] = tally[EPISODE_RETURN]
    tally[EPISODE_RETURN], tally[EPISODES] = 0.0, episode + 1
    return episode + 1 == len(returns)


class Arena(ABC):
    """One run of episodes. In every pair the learner's side comes first, then its opponent's."""

    task: Task | None
    """Our task, if the environment is ours, though perhaps wrapped."""
    seat: int
    """The learner's side in a game."""
    two_sided: bool
    """Whether the second player is played here, and not inside the environment or never."""
    states: tuple[Indexer, Indexer]
    actions: tuple[Indexer, Indexer]
    needs_fixed_sum: str = ""
    """Who needs fixed-sum payoffs, where only play can show whether they are."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.tally = np.zeros(4)

    @abstractmethod
    def play(self, first: Player, second: Player, steps: int, returns: Array = NO_RETURNS) -> int:
        """Play up to `steps`, and return how many. Stops early when a player needs attention, or
        when `returns` is full of episodes."""

    @abstractmethod
    def fresh(self, seed: int) -> Self:
        """An independent arena for evaluation, in which every episode ends."""

    def opponent_policy(self, given: Any = None) -> Array:
        """The other side's probabilities [state, action]: as `given`, by a name or as a table, or
        else the environment's own opponent, or a random one."""
        game = self.task
        if isinstance(game, Game) and self.two_sided:
            if given is not None:
                return game.against(given, self.seat).opponent_policy
            if game.opponent is not None and game.player == self.seat:
                return game.opponent_policy
        shape = self.states[1].n if self.two_sided else 1, self.actions[1].n
        if given is None or (isinstance(given, str) and given == "random"):
            return np.full(shape, 1 / shape[1])
        return distributions("the opponent's policy", given, shape)

    def snapshot(self) -> dict[str, Array]:
        return {"tally": self.tally}

    def restore(self, arrays: dict[str, Array]) -> None:
        self.tally[:] = arrays["tally"]
