"""The reduction from a student to the teacher's MDP.

P(s′ | s, a_t) = Σ_a ρ(s, a)·[s′ = τ(s, a, a_t)] and U(s) = Σ_a ρ(s, a)·u(a). On a grid, a
successor is spread over its two neighbours along the one q value that changed. ρ and τ are the
simulator's own functions.
"""

import functools
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np

from coplay.envs.compiling import Array, inline, jitable, kernel
from coplay.envs.errors import InputError
from coplay.envs.tabular.model import TabularModel
from coplay.envs.tabular.validation import MAX_OUTCOMES
from coplay.envs.teaching import rules
from coplay.envs.teaching.rules import Lesson, World

if TYPE_CHECKING:
    from coplay.envs.teaching.task import Teaching


class NoModelError(InputError, AttributeError):
    """Also an `AttributeError`, so that `hasattr(task, "model")` tells."""


def teacher_mdp(student: Any = "blind", **settings: Any) -> TabularModel:
    """The teacher's MDP for a student, under the other settings of `coplay/Teaching-v0`.

    Under a falling temperature it is the MDP once T has settled.
    """
    from coplay.envs.teaching.task import Teaching

    return Teaching(student=student, **settings).model


def count_states(lesson: Lesson) -> int:
    """The size of the teacher's MDP. One that would not fit is refused."""
    advice = "plan with the rollout teacher"
    if lesson.student is not None:
        raise NoModelError(f"this student has too many states to list; {advice}")
    contexts, axes = len(lesson.start_q), lesson.start_q.size
    if axes == 0:
        return len(lesson.rho)
    states = contexts * Decimal(lesson.points) ** min(axes, 100_000)
    if 2 * lesson.payoffs.size * states > MAX_OUTCOMES:
        size = f"{states:.2g}" if axes <= 100_000 else f"over {states:.0e}"
        raise NoModelError(
            f"a grid of {lesson.points:,} points along each of {axes:,} q values has {size} "
            f"states, and a model may have {MAX_OUTCOMES // (2 * lesson.payoffs.size):,}; "
            f"lower `grid`, or {advice}"
        )
    return int(states)


def reduce(task: "Teaching") -> TabularModel:
    successors, weights = moves(task)
    rho = choices(task, task.lesson.final_temperature)
    shape = (*successors.shape[:2], -1)
    weights *= rho[:, None, :, None]
    paid = np.repeat(task.lesson.valuation, weights.shape[-1])[:, None]
    return TabularModel.from_table(
        start(task.lesson), weights.reshape(shape), successors.reshape(shape), paid
    )


def moves(task: "Teaching") -> tuple[Array, Array]:
    """τ as successors and their weights, [state, teacher's action, student's action, 2]."""
    actions, teacher_actions = task.lesson.payoffs.shape
    shape = (count_states(task.lesson), teacher_actions, actions, 2)
    successors, weights = np.empty(shape, np.int32), np.empty(shape)
    _moves(task.lesson, task.new_world(), successors, weights)
    return successors, weights


def choices(task: "Teaching", temperature: float) -> Array:
    """ρ [state, action] at a temperature."""
    rho = np.empty((count_states(task.lesson), len(task.lesson.payoffs)))
    world = task.new_world()
    world.temperature[0] = temperature
    _choices(task.lesson, world, rho)
    return rho


def start(lesson: Lesson) -> Array:
    """[state]: the start, spread over the corners of its grid cell."""
    factors = [np.arange(len(lesson.start_q) or len(lesson.rho)) == lesson.start]
    for (_, action), q in np.ndenumerate(lesson.start_q):
        below, share = neighbours(lesson, action, q)
        factors.append(np.bincount([below, below + 1], [1 - share, share], lesson.points))
    return np.asarray(functools.reduce(np.kron, factors), np.float64)


@jitable
def neighbours(lesson: Lesson, action: int, q: float) -> tuple[int, float]:
    """The grid point below `q`, and the share that goes to the one above."""
    position = (q - lesson.low[action]) / lesson.spacing[action]
    below = min(max(int(position), 0), lesson.points - 2)
    return below, min(max(position - below, 0.0), 1.0)


@inline
def enter(lesson: Lesson, world: World, state: int) -> None:
    """Put the student in a state of the model: the inverse of `rules.model_state`."""
    for context in range(world.q.shape[0] - 1, -1, -1):
        for action in range(world.q.shape[1] - 1, -1, -1):
            state, point = divmod(state, lesson.points)
            world.q[context, action] = lesson.low[action] + point * lesson.spacing[action]
    world.place[0] = state


@kernel
def _choices(lesson: Lesson, world: World, rho: Array) -> None:
    for state in range(len(rho)):
        enter(lesson, world, state)
        rules.rho(lesson, world)
        for action in range(rho.shape[1]):
            rho[state, action] = world.probabilities[action]


@kernel
def _moves(lesson: Lesson, world: World, successors: Array, weights: Array) -> None:
    states, teacher_actions, actions, _ = successors.shape
    for state in range(states):
        for teacher_action in range(teacher_actions):
            for action in range(actions):
                enter(lesson, world, state)
                context = world.place[0]
                rules.tau(lesson, world, action, teacher_action)
                below, share = 0, 0.0
                if len(world.q):
                    below, share = neighbours(lesson, action, world.q[context, action])
                for side in range(2):
                    if len(world.q):
                        q = lesson.low[action] + (below + side) * lesson.spacing[action]
                        world.q[context, action] = q
                    outcome = state, teacher_action, action, side
                    successors[outcome] = rules.model_state(lesson, world)
                    weights[outcome] = share if side else 1.0 - share
