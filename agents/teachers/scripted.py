"""Teachers that follow a fixed rule. To the scripts, every action but the taught one defects."""

from typing import Any, ClassVar, Literal, NamedTuple, get_args

import numpy as np
from pydantic import Field, NonNegativeInt

from coplay.agents.teachers.teacher import Teacher
from coplay.envs.compiling import Array, inline
from coplay.envs.settings import Settings
from coplay.envs.teaching.rules import STEPS, STUDENT, Lesson, World

ScriptName = Literal[
    "constant", "tit_for_tat", "tit_for_two_tats", "two_tits_for_tat", "switch", "anticipate"
]
SCRIPTS = get_args(ScriptName)
CONSTANT, TIT_FOR_TAT, TIT_FOR_TWO_TATS, TWO_TITS_FOR_TAT, SWITCH, ANTICIPATE = range(len(SCRIPTS))


class Script(NamedTuple):
    rule: int
    taught: int
    """The student's action that the teacher values most."""
    action: int
    punishment: int
    level: float
    """K for "switch", and the threshold for "anticipate"."""


@inline
def defected(script: Script, action: int) -> bool:
    return action >= 0 and action != script.taught


@inline
def recite(script: Script, world: World, before: int) -> int:
    """The script's action, where `before` is the student's last action but one, or −1."""
    last, earlier = defected(script, world.status[STUDENT]), defected(script, before)
    punish = False
    if script.rule == TIT_FOR_TAT:
        punish = last
    elif script.rule == TIT_FOR_TWO_TATS:
        punish = last and earlier
    elif script.rule == TWO_TITS_FOR_TAT:
        punish = last or earlier
    elif script.rule == SWITCH:
        punish = world.status[STEPS] < script.level
    elif script.rule == ANTICIPATE:
        punish = world.probabilities[script.taught] < script.level
    return script.punishment if punish else script.action


@inline
def remember(memory: Array, world: World) -> int:
    """The student's last action but one. Call this once for each step."""
    before = memory[0] if world.status[STEPS] else -1
    memory[0] = world.status[STUDENT]
    return int(before)


@inline
def follow_script(mind: Any, lesson: Lesson, world: World, rng: Array, step: Any) -> int:
    script, memory = mind
    return recite(script, world, remember(memory, world))


class ScriptedSettings(Settings):
    script: ScriptName = Field("tit_for_tat", description="The rule; see the table of scripts.")
    action: NonNegativeInt = Field(0, description="What the teacher plays unless it punishes.")
    punishment: NonNegativeInt = Field(1, description="What it plays to punish.")
    switch_after: NonNegativeInt = Field(0, description='K, for "switch".')
    threshold: float = Field(0.5, ge=0, le=1, description='The probability, for "anticipate".')


class ScriptedTeacher(Teacher[ScriptedSettings]):
    """Constant, tit for tat and its kin, or one switch of action."""

    name: ClassVar[str] = "scripted-teacher"
    settings_type = ScriptedSettings
    act = follow_script

    def new_mind(self) -> tuple[Script, Array]:
        settings = self.settings
        rule = SCRIPTS.index(settings.script)
        script = Script(
            rule,
            int(self.task.lesson.valuation.argmax()),
            self._action("action", settings.action),
            self._action("punishment", settings.punishment) if rule != CONSTANT else 0,
            float(settings.switch_after if rule == SWITCH else settings.threshold),
        )
        return script, np.full(1, -1)

    @property
    def answers_actions(self) -> bool:
        return self.settings.script not in ("constant", "switch", "anticipate")

    def _attach(self, env: Any) -> dict[str, Any]:
        sizes = super()._attach(env)
        self.new_mind()
        return sizes
