"""The teacher that plays an optimal policy of the teacher's MDP."""

from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from coplay.agents.solvers.teaching import Plan, discount_for, plan_teaching, planned_action
from coplay.agents.teachers.teacher import Teacher
from coplay.envs.compiling import Array, inline
from coplay.envs.settings import Settings
from coplay.envs.tabular.validation import numbers
from coplay.envs.teaching.reduction import count_states
from coplay.envs.teaching.rules import STEPS, Lesson, World, model_state


class OptimalSettings(Settings):
    discount: float | None = Field(None, ge=0, le=1, description="γ0, for the discounted total.")
    horizon: PositiveInt | None = Field(
        None,
        description="The steps that count. With no criterion at all: those of one episode.",
    )
    average: bool = Field(False, description="Maximise the long-run average.")

    @model_validator(mode="after")
    def _is_one_criterion(self) -> Self:
        discount_for(self.discount, self.horizon, self.average, 0.0)
        return self


@inline
def follow_plan(plan: Plan, lesson: Lesson, world: World, rng: Array, step: Any) -> int:
    return planned_action(plan, model_state(lesson, world), world.status[STEPS])


class OptimalTeacher(Teacher[OptimalSettings]):
    """Solves the teacher's MDP. For a student on a grid, it acts as at the nearest grid point."""

    name: ClassVar[str] = "optimal-teacher"
    settings_type = OptimalSettings
    act = follow_plan

    @property
    def value(self) -> float:
        """The optimum of the chosen criterion, from the student's start."""
        return self._solution[0]

    def actions(self, step: int = 0) -> Array:
        """[state]: the action at a step, in each state of the teacher's MDP."""
        plan = self._solution[1]
        over = np.add.reduceat(plan.until < step, plan.offsets[:-1])
        actions: Array = plan.actions[plan.offsets[:-1] + over]
        return actions

    def new_mind(self) -> Plan:
        return self._solution[1]

    @property
    def answers_actions(self) -> bool:
        return False

    @cached_property
    def _solution(self) -> tuple[float, Plan]:
        criterion = self.settings.model_dump(exclude_defaults=True)
        return plan_teaching(self.task, **criterion or {"horizon": self.episode_steps})

    def _attach(self, env: Any) -> dict[str, Any]:
        sizes = super()._attach(env)
        count_states(self.task.lesson)
        return sizes

    def _arrays(self) -> dict[str, Array]:
        return {"value": np.array(self.value), **self._solution[1]._asdict()}

    def _restore(self, arrays: dict[str, Array]) -> None:
        states, choices = count_states(self.task.lesson), self.task.action_counts[0]
        actions = numbers("actions", arrays["actions"], (None,), np.int64, choices)
        offsets = numbers("offsets", arrays["offsets"], (states + 1,), np.int64, len(actions) + 1)
        numbers("offsets", offsets[:-1], None, np.int64, len(actions))
        until = numbers("until", arrays["until"], actions.shape, np.int64)
        self._solution = arrays["value"].item(), Plan(offsets, until, actions)
