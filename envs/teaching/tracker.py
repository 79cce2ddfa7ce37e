"""From what the teacher sees back to the student's state."""

from typing import TYPE_CHECKING, Any

import numpy as np

from coplay.envs import arguments
from coplay.envs.compiling import Array
from coplay.envs.errors import InputError
from coplay.envs.tabular.validation import numbers
from coplay.envs.teaching import python_rules, reduction, rules
from coplay.envs.teaching.rules import (
    CLOCK,
    SEES_ACTIONS,
    SEES_INDEX,
    STUDENT,
    TEACHER,
    World,
)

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
        """Take each observation of an episode in turn, whatever `observe` is; return `state`."""
        lesson = self.task.lesson
        if lesson.sees != SEES_ACTIONS and self.task.compiled:
            read_observation(self.task, observation, self.world)
            rules.rho(lesson, self.world)
            return self.state
        shown = self.task.new_world()
        read_observation(self.task, observation, shown)
        if shown.status[STUDENT] < 0:
            self.reset()
        else:
            self.update(shown.status[STUDENT], shown.status[TEACHER])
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
        early, state = divmod(read_number(task, observation), reduction.count_states(lesson))
        reduction.enter(lesson, world, state)
        world.temperature[0] = lesson.start_temperature if early else lesson.final_temperature
        return
    if lesson.sees == SEES_ACTIONS:
        joint = read_number(task, observation)
        played = divmod(joint, teacher_actions) if joint < lesson.payoffs.size else (-1, -1)
        rules.record(world, 0, *played)
        return
    shape = task.observation_space(0).shape
    seen = numbers("the observation", _plain(observation), shape, np.float64)
    if not 1e-12 < seen[-1] <= 1:
        raise InputError(f"the observation's clock is {seen[-1]}, but must be within (0, 1]")
    last = np.split(seen[-1 - actions - teacher_actions : -1], [actions])
    steps = round(CLOCK / seen[-1] - CLOCK)
    rules.record(world, steps, *(int(flags.argmax()) if flags.any() else -1 for flags in last))
    world.temperature[0] = task.temperature_at(steps)
    if task.compiled:
        contexts, size = len(world.q), world.q.size
        world.q[:] = seen[:size].reshape(world.q.shape) * lesson.scale
        world.place[0] = seen[size : size + contexts].argmax() if contexts > 1 else 0


def _plain(observation: Any) -> Any:
    return observation["observation"] if isinstance(observation, dict) else observation


def read_number(task: "Teaching", observation: Any) -> int:
    space: Any = task.observation_space(0)
    return int(numbers("the observation", _plain(observation), (), np.int64, space.n))
