"""From what the teacher sees back to the student's state."""

from typing import TYPE_CHECKING, Any

import numpy as np

from coplay.envs import arguments
from coplay.envs.compiling import Array
from coplay.envs.errors import InputError
from coplay.envs.tabular.validation import numbers
from coplay.envs.teaching import python_rules, reduction, rules
from coplay.envs.teaching.rules import CLOCK, SEES_ACTIONS, SEES_INDEX, World

if TYPE_CHECKING:
    from coplay.envs.teaching.task import Teaching


class Tracker:
    """Rebuilds the student's state from its known start and the actions played, since τ is not
    random. `env` is a Teaching environment or its task."""

    def __init__(self, env: Any) -> None:
        from coplay.envs.teaching.task import Teaching

        task = getattr(getattr(env, "unwrapped", env), "task", env)
        if not isinstance(task, Teaching):
            raise InputError(f"only coplay/Teaching-v0 has a student, not {type(task).__name__}")
        self.task: Teaching = task
        self.world = task.new_world()
        self.reset()

    def reset(self) -> None:
        self.task.rules.reset(self.task.lesson, self.world, None)

    def update(self, student_action: int, teacher_action: int) -> None:
        lesson = self.task.lesson
        advance = rules.advance if self.task.compiled else python_rules.advance
        advance(
            lesson,
            self.world,
            arguments.action(student_action, lesson.payoffs.shape[0], "the student"),
            arguments.action(teacher_action, lesson.payoffs.shape[1], "the teacher"),
        )

    def follow(self, observation: Any) -> Array:
        """Take each observation of `observe="actions"` in turn, and return `state`."""
        lesson = self.task.lesson
        joint = _index(observation, lesson.payoffs.size + 1)
        if joint == lesson.payoffs.size:
            self.reset()
        else:
            self.update(*divmod(joint, lesson.payoffs.shape[1]))
        return self.state

    @property
    def state(self) -> Array:
        """What the environment's `state()` is."""
        state: Array = self.task.state(World(*(array[None] for array in self.world)))[0]
        return state


def read_observation(task: "Teaching", observation: Any, world: World) -> None:
    """Write into `world` all that one observation shows: the inverse of `rules.observe`."""
    lesson = task.lesson
    actions, teacher_actions = lesson.payoffs.shape
    if lesson.sees == SEES_INDEX:
        reduction.enter(lesson, world, _index(observation, reduction.count_states(lesson)))
        return
    if lesson.sees == SEES_ACTIONS:
        joint = _index(observation, lesson.payoffs.size + 1)
        played = divmod(joint, teacher_actions) if joint < lesson.payoffs.size else (-1, -1)
        rules.record(world, 0, *played)
        return
    seen = numbers("the observation", _plain(observation), _shape(task), np.float64)
    if not 1e-12 < seen[-1] <= 1:
        raise InputError(f"the observation's clock is {seen[-1]}, but must be within (0, 1]")
    last = np.split(seen[-1 - actions - teacher_actions : -1], [actions])
    steps = round(CLOCK / seen[-1] - CLOCK)
    rules.record(world, steps, *(int(flags.argmax()) if flags.any() else -1 for flags in last))
    if task.compiled:
        contexts, size = len(world.q), world.q.size
        world.q.flat = seen[:size] * lesson.scale
        world.place[0] = seen[size : size + contexts].argmax() if contexts > 1 else 0


def _shape(task: "Teaching") -> tuple[int, ...] | None:
    return task.observation_space(0).shape


def _plain(observation: Any) -> Any:
    return observation["observation"] if isinstance(observation, dict) else observation


def _index(observation: Any, count: int) -> int:
    return int(numbers("the observation", _plain(observation), (), np.int64, count))
