"""What an arena needs of whoever sits in it, and the player who never learns."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from coplay.envs.compiling import Array, jitable
from coplay.envs.randomness import choose


class Transition(NamedTuple):
    state: int
    action: int
    other_action: int
    """The adversary's, or 0 if there is none."""
    reward: float
    next_state: int
    terminated: bool
    truncated: bool


class Mind(NamedTuple):
    """Module-level jitable functions over a player's memory."""

    act: Callable[..., int]
    """(memory, state) -> action"""
    update: Callable[..., bool]
    """(memory, transition) -> whether the player's `attend` must run before the next step"""


class Player(Protocol):
    @property
    def mind(self) -> Mind: ...

    @property
    def memory(self) -> Any:
        """A named tuple of numbers and arrays."""

    def attend(self) -> None:
        """Do what compiled code cannot: make room, or raise an error."""


class Habit(NamedTuple):
    policy: Array
    rng: Array


@jitable
def _follow(habit: Habit, state: int) -> int:
    return choose(habit.rng, habit.policy[state])


@jitable
def _ignore(habit: Habit, transition: Transition) -> bool:
    return False


class Fixed:
    """Follows probabilities [state, action]."""

    mind = Mind(_follow, _ignore)

    def __init__(self, policy: Array, rng: Array) -> None:
        self.memory = Habit(np.array(policy, np.float64, order="C"), rng)

    def attend(self) -> None:
        pass
