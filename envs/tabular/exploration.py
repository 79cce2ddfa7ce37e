"""RiverSwim and SixArms (Strehl and Littman): small MDPs that punish timid exploration."""

import math
from typing import ClassVar

from coplay.envs.compiling import Array
from coplay.envs.drawing import BLUE, FAINT, INK, PAPER, Canvas
from coplay.envs.tabular.model import TabularModel
from coplay.envs.tabular.outcomes import Outcome
from coplay.envs.tabular.sampler import STATE, World
from coplay.envs.tabular.task import TabularTask

_ARM_CHANCES = 1.0, 0.15, 0.10, 0.05, 0.03, 0.01
_ROOM_PAYOFFS = 50, 133, 300, 800, 1660, 6000


def _swim(state: int, right: int) -> list[Outcome]:
    if not right:
        return [Outcome(1.0, max(state - 1, 0), 5.0 if state == 0 else 0.0)]
    if state == 0:
        return [Outcome(0.7, 0), Outcome(0.3, 1)]
    if state == 5:
        return [Outcome(0.3, 5, 10_000.0), Outcome(0.7, 4)]
    return [Outcome(0.1, state - 1), Outcome(0.6, state), Outcome(0.3, state + 1)]


def _pull(room: int, action: int) -> list[Outcome]:
    if room == 0:
        return [Outcome(_ARM_CHANCES[action], action + 1), Outcome(1 - _ARM_CHANCES[action], 0)]
    stays = action != 4 if room == 1 else action == room - 1
    return [Outcome(1.0, room, _ROOM_PAYOFFS[room - 1]) if stays else Outcome(1.0, 0)]


def _draw_state(canvas: Canvas, x: float, y: float, name: str, is_current: bool) -> None:
    canvas.disc(x, y, 24, fill=BLUE if is_current else PAPER, outline=INK, width=2)
    canvas.text(x, y, name, 15, PAPER if is_current else INK)


class RiverSwim(TabularTask):
    """A chain of six states, with a small reward downstream and a large one against the current."""

    action_names: ClassVar[tuple[str, ...]] = ("left", "right")

    def build(self) -> TabularModel:
        start = {state: 0.5 if state in (1, 2) else 0.0 for state in range(6)}
        return TabularModel.from_outcomes(_swim, start, (2,))

    def draw(self, world: World) -> Array:
        canvas = Canvas(520, 170)
        canvas.pen.line((60, 80, 460, 80), FAINT, 14)
        for state in range(6):
            _draw_state(canvas, 60 + 80 * state, 80, str(state), state == world.status[STATE])
        canvas.text(260, 22, self.last_actions(world), 15)
        canvas.text(60, 122, "left pays 5", 13)
        canvas.text(446, 122, "right may pay 10,000", 13)
        canvas.text(260, 152, "the current runs to the left: swimming right often fails", 13)
        return canvas.pixels()


class SixArms(TabularTask):
    """A hub and six rooms; the richer the room, the harder it is to enter."""

    def build(self) -> TabularModel:
        return TabularModel.from_outcomes(_pull, {s: float(s == 0) for s in range(7)}, (6,))

    def draw(self, world: World) -> Array:
        canvas = Canvas(460, 420)
        for arm, (chance, payoff) in enumerate(zip(_ARM_CHANCES, _ROOM_PAYOFFS, strict=True)):
            x, y = math.sin((arm + 0.5) * math.pi / 3), -math.cos((arm + 0.5) * math.pi / 3)
            canvas.pen.line((230, 220, 230 + 130 * x, 220 + 130 * y), FAINT, 14)
            canvas.text(230 + 68 * x, 220 + 68 * y, f"{chance:.0%}", 13)
            _draw_state(
                canvas, 230 + 130 * x, 220 + 130 * y, str(arm + 1), world.status[STATE] == arm + 1
            )
            canvas.text(230 + 192 * x, 220 + 172 * y, f"pays {payoff:,}", 13)
        _draw_state(canvas, 230, 220, "hub", world.status[STATE] == 0)
        canvas.text(230, 22, self.last_actions(world), 15)
        canvas.text(230, 402, "each arm shows the chance of getting in", 13)
        return canvas.pixels()
