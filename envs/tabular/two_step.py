"""The two-step game of Rashid et al. (2018), whose best play no sum of utilities represents."""

import numpy as np

from coplay.envs.compiling import Array
from coplay.envs.drawing import BLUE, FAINT, INK, ORANGE, Canvas
from coplay.envs.tabular.model import TabularModel
from coplay.envs.tabular.outcomes import Outcome
from coplay.envs.tabular.payoff_picture import describe_payoffs, draw_payoffs
from coplay.envs.tabular.sampler import OVER, STATE, World
from coplay.envs.tabular.task import TabularTeam

GAMES = {"safe": np.array([[7.0, 7.0], [7.0, 7.0]]), "risky": np.array([[0.0, 1.0], [1.0, 8.0]])}
_STATES = ("choice", *GAMES)


def _outcomes(state: str, action_0: int, action_1: int) -> list[Outcome]:
    if state == "choice":
        return [Outcome(1.0, _STATES[1 + action_0])]
    return [Outcome(1.0, state, GAMES[state][action_0, action_1], ends=True)]


class TwoStep(TabularTeam):
    """Agent 0's first action picks the matrix game that both then play."""

    @property
    def default_discount(self) -> float:
        return 1.0

    @property
    def last_step(self) -> int:
        return 2

    def best_return(self) -> float:
        return float(max(game.max() for game in GAMES.values()))

    def build(self) -> TabularModel:
        return TabularModel.from_outcomes(_outcomes, {"choice": 1.0}, (2, 2))

    def _played(self, world: World, game: str) -> list[int]:
        over = world.status[OVER] and game == _STATES[world.status[STATE]]
        return list(world.actions) if over else [-1, -1]

    def _caption(self, world: World) -> str:
        state = _STATES[world.status[STATE]]
        if world.status[OVER]:
            return f"the {state} game pays the team {GAMES[state][*world.actions]:g}"
        return "agent 0 picks a game" if state == "choice" else f"both now play the {state} game"

    def describe(self, world: World) -> str:
        state = _STATES[world.status[STATE]]
        lines = describe_payoffs(GAMES[state], self._played(world, state)) if state in GAMES else []
        return "\n".join([*lines, self._caption(world)]) + "\n"

    def draw(self, world: World) -> Array:
        canvas = Canvas(440, 300)
        canvas.text(220, 20, self._caption(world), 15)
        for action, (name, game) in enumerate(GAMES.items()):
            x, chosen = 120 + 210 * action, world.status[STATE] == 1 + action
            colour = INK if chosen else FAINT
            canvas.pen.line((220, 58, x, 116), colour, 3)
            canvas.text(x - 4 + 8 * action, 84, f"action {action}", 14, BLUE)
            canvas.box(x - 94, 116, 178, 142, outline=colour, width=2)
            canvas.text(x, 132, f"{name} game")
            draw_payoffs(canvas, x - 56, 166, game, self._played(world, name))
        canvas.disc(220, 58, 14, fill=BLUE)
        canvas.text(210, 280, "agent 0 picks the row,", 13, BLUE, "rm")
        canvas.text(216, 280, "and agent 1 the column", 13, ORANGE, "lm")
        return canvas.pixels()
