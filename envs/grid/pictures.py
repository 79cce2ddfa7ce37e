"""A grid world as a picture and as text."""

import numpy as np

from coplay.envs.drawing import BLUE, FAINT, GREEN, INK, ORANGE, PAPER, RED, Canvas
from coplay.envs.grid.engine import AGENTS_LEFT, GROUPS, ITEMS_LEFT, REMOVED, Grid, World

_BORDER, _HEADER, _FOOTER = 12, 34, 28


def cell_size(grid: Grid) -> int:
    return min(44, max(1, 640 // max(grid.rows, grid.columns)))


def centre(grid: Grid, cell: int) -> tuple[float, float]:
    """Where `draw` puts a cell, in pixels, for those who draw on top."""
    row, column = divmod(int(cell), grid.width)
    unit = cell_size(grid)
    return _BORDER + (column - grid.margin + 0.5) * unit, _HEADER + (row - grid.margin + 0.5) * unit


def draw(grid: Grid, world: World, item_name: str) -> Canvas:
    unit = cell_size(grid)
    width, height = grid.columns * unit, grid.rows * unit
    canvas = Canvas(max(width, 420) + 2 * _BORDER, height + _HEADER + _FOOTER)
    right, bottom = _BORDER + width, _HEADER + height
    if unit >= 8:
        for line in range(_BORDER, right, unit):
            canvas.pen.line((line, _HEADER, line, bottom), FAINT)
        for line in range(_HEADER, bottom, unit):
            canvas.pen.line((_BORDER, line, right, line), FAINT)
    present = np.flatnonzero(world.position != REMOVED)
    for agent in present[present < grid.n_agents]:
        x, y = centre(grid, world.position[agent])
        half = (grid.view_ranges[agent] + 0.5) * unit
        view = max(x - half, _BORDER), max(y - half, _HEADER), min(x + half, right)
        canvas.pen.rectangle((*view, min(y + half, bottom)), (*BLUE, 20), (*BLUE, 80))
    canvas.box(_BORDER, _HEADER, width, height, outline=INK)
    for piece in present.tolist():
        _draw_piece(canvas, grid, world, piece)
    for group in range(world.tally[GROUPS]):
        x, y = centre(grid, world.groups[group, 0])
        reward = world.group_rewards[group]
        colour = GREEN if reward > 0 else RED
        canvas.disc(x, y, unit * 0.62, fill=(*PAPER, 150), outline=colour, width=max(unit // 12, 1))
        if unit >= 16:
            canvas.text(x, y, f"{reward:+g}", unit * 2 // 5, colour)
    canvas.text(_BORDER, _HEADER / 2, _summary(world, item_name), 15, anchor="lm")
    legend = f"blue: agents and their views   orange: {item_name}   rings: rewards"
    canvas.text(_BORDER, bottom + _FOOTER / 2, legend, 13, anchor="lm")
    return canvas


def _draw_piece(canvas: Canvas, grid: Grid, world: World, piece: int) -> None:
    unit = cell_size(grid)
    x, y = centre(grid, world.position[piece])
    is_agent = piece < grid.n_agents
    if is_agent:
        canvas.disc(x, y, unit * 0.38, fill=BLUE)
    else:
        canvas.box(x - unit * 0.3, y - unit * 0.3, unit * 0.6, unit * 0.6, fill=ORANGE)
    if unit >= 16 and grid.mark.max() > 1:
        canvas.text(x, y, str(grid.mark[piece]), unit * 2 // 5, PAPER if is_agent else INK)


def describe(grid: Grid, world: World, item_name: str) -> str:
    """Agents are "A", and items show their marks."""
    symbols = ["A"] * grid.n_agents + [str(mark) for mark in grid.mark[grid.n_agents :]] + ["."]
    inside = np.s_[grid.margin : -grid.margin]
    cells = world.cells.reshape(-1, grid.width)[inside, inside].tolist()
    lines = [" ".join(symbols[piece] for piece in row) for row in cells]
    return "\n".join([*lines, _summary(world, item_name)]) + "\n"


def _summary(world: World, item_name: str) -> str:
    reward = world.group_rewards[: world.tally[GROUPS]].sum()
    left = f"{world.tally[AGENTS_LEFT]} agents and {world.tally[ITEMS_LEFT]} {item_name} left"
    return f"{left}; team reward this step {reward:g}"
