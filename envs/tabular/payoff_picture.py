"""A payoff matrix, drawn and as text, with the joint action that was played."""

from collections.abc import Sequence

import numpy as np

from coplay.envs.compiling import Array
from coplay.envs.drawing import BLUE, FAINT, GREEN, INK, ORANGE, RED, Canvas

CELL_WIDTH, CELL_HEIGHT = 60, 40
MOST_SHOWN = 8
"""A larger matrix shows this many rows and columns, around the cell played."""


def window(count: int, played: int) -> range:
    first = max(0, min(played - MOST_SHOWN // 2, count - MOST_SHOWN))
    return range(first, min(count, first + MOST_SHOWN))


def draw_payoffs(canvas: Canvas, x: float, y: float, matrix: Array, played: Sequence[int]) -> None:
    """The cells start at (x, y), with labels above and to the left. `played` may be (−1, −1)."""
    rows, columns = map(window, matrix.shape, played)
    scale = np.abs(matrix).max() or 1.0
    for i, row in enumerate(rows):
        canvas.text(x - 14, y + (i + 0.5) * CELL_HEIGHT, str(row), 14, BLUE)
        for j, column in enumerate(columns):
            left, top, payoff = x + j * CELL_WIDTH, y + i * CELL_HEIGHT, matrix[row, column]
            tint = (*(GREEN if payoff > 0 else RED), int(130 * (abs(payoff) / scale)))
            canvas.box(left, top, CELL_WIDTH, CELL_HEIGHT, fill=tint, outline=FAINT)
            canvas.text(
                left + CELL_WIDTH / 2,
                top + CELL_HEIGHT / 2,
                f"{payoff:.{4 if abs(payoff) >= 1 else 2}g}",
                15,
            )
            if [row, column] == list(played):
                canvas.box(left, top, CELL_WIDTH - 1, CELL_HEIGHT - 1, outline=INK, width=3)
    for j, column in enumerate(columns):
        canvas.text(x + (j + 0.5) * CELL_WIDTH, y - 12, str(column), 14, ORANGE)


def describe_payoffs(matrix: Array, played: Sequence[int]) -> list[str]:
    """The rows as lines, with the cell played in brackets."""
    rows, columns = map(window, matrix.shape, played)
    return [
        "".join(
            ("[{:.4g}]" if [i, j] == list(played) else "{:.4g} ").format(matrix[i, j]).rjust(9)
            for j in columns
        )
        for i in rows
    ]
