"""Pictures of the decomposition learners: returns against the penalty, and who earns what."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from coplay.baselines.figures import curve
from coplay.baselines.results import Results
from coplay.envs.compiling import Array
from coplay.envs.drawing import BLUE, FAINT, GREEN, INK, ORANGE, PAPER, RED, Canvas
from coplay.envs.errors import InputError
from coplay.envs.grid import pictures
from coplay.envs.grid.task import GridTask

if TYPE_CHECKING:
    from coplay.agents.decomposition.credit import Moment
    from coplay.agents.decomposition.trainer import Decomposition

_PANEL, _VIEW, _COLUMNS, _MOST_SHOWN = 124, 90, 3, 9


def against_penalty(results: Results) -> Figure:
    """The median final return of each method, with a dot for each seed."""
    figure = Figure(figsize=(6.4, 3.6))
    axes = figure.subplots()
    dodges = np.linspace(-0.12, 0.12, len(results.agents))
    for agent, dodge in zip(results.agents, dodges, strict=True):
        scores = np.array([results.scores(env, agent) for env in results.environments])
        x = np.arange(len(scores)) + dodge
        (line,) = axes.plot(x, np.median(scores, axis=1), label=agent)
        axes.plot(x, scores, ".", color=line.get_color(), markersize=4)
    axes.set_xticks(range(len(results.environments)), results.environments)
    axes.set(
        ylabel="final return (best 40)", title="PredatorPrey: medians, and a dot for each seed"
    )
    figure.legend(loc="outside right center")
    return figure


def learning_curves(results: Results) -> Figure:
    """A panel for each environment, with the median greedy return of each method."""
    count = len(results.environments)
    figure = Figure(figsize=(2.4 * count + 1.4, 2.9))
    panels = figure.subplots(1, count, sharey=True, squeeze=False)[0]
    for axes, environment in zip(panels, results.environments, strict=True):
        for agent in results.agents:
            steps, scores = results.curves(environment, agent)
            curve(axes, steps / 1000, scores, agent, np.median)
        axes.set(title=environment, xlabel="thousand steps")
    # An untrained policy can lose hundreds, which would flatten all that matters.
    top = max(results.curves(e, a)[1].max() for e in results.environments for a in results.agents)
    panels[0].set(ylabel="return without exploration", ylim=(-0.25 * top, 1.05 * top))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    return figure


def credit_frames(learner: "Decomposition", seed: int = 0) -> list[Array]:
    """An episode of a grid task, with each agent's view and credit beside it; see `save_gif`."""
    return [_credit_frame(moment) for moment in learner.episode(seed)]


def _credit_frame(moment: "Moment") -> Array:
    task = moment.task
    if not isinstance(task, GridTask):
        raise InputError(f"{type(task).__name__} is no grid task, so its agents have no views")
    board = Image.fromarray(task.draw(moment.world))
    shown = min(task.n_agents, _MOST_SHOWN)
    height = max(board.height, 34 + (_PANEL + 28) * -(-shown // _COLUMNS))
    canvas = Canvas(board.width + _COLUMNS * _PANEL, height)
    canvas.image.paste(board)
    title = f"each agent's view and credit; the team's sum is {moment.credit.sum():.1f}"
    canvas.text(board.width + 8, 17, title, 14, anchor="lm")
    side = 2 * task.reach + 1
    for agent in range(shown):
        row, column = divmod(agent, _COLUMNS)
        x, y = board.width + 8 + column * _PANEL, 34 + row * (_PANEL + 28)
        if not moment.active[agent]:
            canvas.text(x + _VIEW / 2, y + _VIEW / 2, f"{agent} has left", 13, FAINT)
            continue
        _draw_view(canvas, x, y, moment.observations[agent].reshape(side, side, -1))
        _draw_credit(canvas, x, y + _VIEW + 6, moment.credit[agent], task)
        at = pictures.centre(task.grid, moment.world.position[agent])
        if task.grid.mark.max() == 1:
            canvas.text(*at, str(agent), 15, PAPER)
        canvas.text(x + _VIEW + 10, y + 8, str(agent), 14, BLUE)
    return canvas.pixels()


def _draw_view(canvas: Canvas, x: float, y: float, view: Array) -> None:
    unit = _VIEW / len(view)
    canvas.box(x, y, _VIEW, _VIEW, fill=(*BLUE, 20), outline=INK)
    for row, column, plane in np.argwhere(view):
        left, top = x + column * unit, y + row * unit
        if plane == 0:
            canvas.disc(left + unit / 2, top + unit / 2, 0.38 * unit, fill=BLUE)
        else:
            canvas.box(left + 0.2 * unit, top + 0.2 * unit, 0.6 * unit, 0.6 * unit, fill=ORANGE)


def _draw_credit(canvas: Canvas, x: float, y: float, credit: float, task: GridTask) -> None:
    """A full bar is a third more than an equal part of the best return."""
    full = 4 / 3 * (task.best_return() or task.n_agents) / task.n_agents
    length = _VIEW * min(1.0, abs(credit) / full)
    canvas.box(x, y, _VIEW, 8, fill=FAINT)
    canvas.box(x, y, length, 8, fill=GREEN if credit >= 0 else RED)
    canvas.text(x + _VIEW / 2, y + 22, f"credit {credit:.1f}", 13)
