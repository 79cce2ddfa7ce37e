"""Littman's (1994) grid soccer."""

from functools import cached_property
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from coplay.envs.compiling import Array
from coplay.envs.drawing import BLUE, FAINT, INK, ORANGE, PAPER, Canvas
from coplay.envs.tabular.model import TabularModel
from coplay.envs.tabular.sampler import OVER, STATE, World
from coplay.envs.tabular.task import Game
from coplay.envs.tabular.validation import check_size

_ROW_STEPS, _COLUMN_STEPS = np.array([-1, 1, 0, 0, 0]), np.array([0, 0, 1, -1, 0])
_GOALWARD = 3, 2  # player 0 scores going west, player 1 going east
_COLOURS = BLUE, ORANGE


class Soccer(Game):
    """Two players, one ball, moves in random order: a zero-sum game that needs mixed play."""

    action_names: ClassVar[tuple[str, ...]] = ("north", "south", "east", "west", "stand")

    rows: int = Field(4, ge=1, description="Rows of the pitch. Each goal spans the middle half.")
    columns: int = Field(5, ge=2, description="Columns of the pitch.")
    kickoff: Literal["random", 0, 1] = Field(
        "random", description="The player who starts with the ball."
    )

    @property
    def default_discount(self) -> float:
        return 0.9

    @cached_property
    def goal_rows(self) -> range:
        return range(self.rows // 4, self.rows - self.rows // 4)

    def encode(self, cell_0: Array | int, cell_1: Array | int, ball: Array | int) -> Array:
        """The state in which the players are on these cells, row·columns + column."""
        others = self.rows * self.columns - 1
        return np.asarray((cell_0 * others + cell_1 - (cell_1 > cell_0)) * 2 + ball)

    def decode(self, state: Array | int) -> tuple[Array, Array, Array]:
        """Player 0's cell, player 1's cell, and who has the ball."""
        pair, ball = np.divmod(state, 2)
        cell_0, other = np.divmod(pair, self.rows * self.columns - 1)
        return cell_0, other + (other >= cell_0), ball

    def build(self) -> TabularModel:
        n_cells = self.rows * self.columns
        n_states = 2 * n_cells * (n_cells - 1)
        check_size(n_states * 5 * 5 * 2)
        orders = [self._play(n_states, first) for first in (0, 1)]
        successors, scores = (np.stack(pair, axis=-1) for pair in zip(*orders, strict=True))
        same = (successors[..., :1] == successors[..., 1:]) & (scores[..., :1] == scores[..., 1:])
        probabilities = np.where(same, [1.0, 0.0], 0.5)
        rewards = scores[..., None] * np.array([1, -1], np.int8)

        margin = self.columns // 4
        cell_0 = (self.rows - 1) // 2 * self.columns + self.columns - 1 - margin
        cell_1 = self.rows // 2 * self.columns + margin
        balls = np.array([0, 1] if self.kickoff == "random" else [int(self.kickoff)])
        start = np.zeros(n_states)
        start[self.encode(cell_0, cell_1, balls)] = 1 / len(balls)
        return TabularModel.from_table(start, probabilities, successors, rewards, scores != 0)

    def _play(self, n_states: int, first: int) -> tuple[Array, Array]:
        """The successor and player 0's score, [state, action, action], if `first` moves first."""
        state, *actions = np.ix_(np.arange(n_states), np.arange(5), np.arange(5))
        *cells, ball = self.decode(state)
        score = np.zeros((n_states, 5, 5), np.int8)
        for mover in first, 1 - first:
            action, playing = actions[mover], score == 0
            row, column = np.divmod(cells[mover], self.columns)
            row, column = row + _ROW_STEPS[action], column + _COLUMN_STEPS[action]
            within = (column >= 0) & (column < self.columns)
            shoots = (action == _GOALWARD[mover]) & ~within & np.isin(row, self.goal_rows)
            score[playing & shoots & (ball == mover)] = 1 - 2 * mover
            target = row * self.columns + column
            moves = playing & within & (row >= 0) & (row < self.rows)
            hits = moves & (target == cells[1 - mover])
            ball = np.where(hits, 1 - mover, ball)
            cells[mover] = np.where(moves & ~hits, target, cells[mover])
        return self.encode(cells[0], cells[1], ball), score

    def _caption(self, world: World) -> str:
        scorer = self.decode(world.status[STATE])[2]
        return f"player {scorer} scores" if world.status[OVER] else self.last_actions(world)

    def describe(self, world: World) -> str:
        """Players are "a" and "b", in capitals with the ball. A gap in the side is a goal."""
        *cells, ball = self.decode(world.status[STATE])
        pitch = np.full(self.rows * self.columns, ".")
        pitch[cells] = ["A", "b"] if ball == 0 else ["a", "B"]
        lines = []
        for row, symbols in enumerate(pitch.reshape(self.rows, -1)):
            side = " " if row in self.goal_rows else "|"
            lines.append(" ".join([side, *symbols, side]))
        return "\n".join([*lines, self._caption(world)]) + "\n"

    def draw(self, world: World) -> Array:
        unit = min(64, max(8, 640 // max(self.rows, self.columns + 2)))
        canvas = Canvas(max((self.columns + 2) * unit, 380), self.rows * unit + 68)
        left, top = (canvas.image.width - self.columns * unit) // 2, 36
        for row, column in np.ndindex(self.rows, self.columns):
            x, y = left + column * unit, top + row * unit
            canvas.box(x, y, unit, unit, fill=(226, 240, 222), outline=FAINT)
        canvas.box(left, top, self.columns * unit, self.rows * unit, outline=INK, width=2)
        goal_x = left - 0.7 * unit, left + self.columns * unit
        goal_y, goal_height = top + self.goal_rows[0] * unit, len(self.goal_rows) * unit
        *cells, ball = self.decode(world.status[STATE])
        for player, colour in enumerate(_COLOURS):
            canvas.box(goal_x[player], goal_y, 0.7 * unit, goal_height, fill=(*colour, 70))
            row, column = divmod(int(cells[player]), self.columns)
            x, y = left + (column + 0.5) * unit, top + (row + 0.5) * unit
            canvas.disc(x, y, 0.32 * unit, fill=colour)
            canvas.text(x, y, str(player), unit // 3, PAPER)
            if ball == player:
                reach = (0.85 if world.status[OVER] else 0.32) * unit * (2 * player - 1)
                canvas.disc(
                    x + reach, y + 0.2 * unit, 0.14 * unit, fill=PAPER, outline=INK, width=2
                )
        middle = canvas.image.width / 2
        canvas.text(middle, top / 2, self._caption(world), 15)
        legend = "each player carries the ball to the goal of its own colour"
        canvas.text(middle, canvas.image.height - 16, legend, 13)
        return canvas.pixels()
