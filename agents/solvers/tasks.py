"""The right solver for a task."""

from typing import Any

from coplay.agents.solvers.average import solve_average
from coplay.agents.solvers.bellman import check_discount
from coplay.agents.solvers.dec_pomdp import solve_dec_pomdp
from coplay.agents.solvers.discounted import solve_discounted
from coplay.agents.solvers.ergodic import solve_ergodic
from coplay.agents.solvers.horizon import horizon_value
from coplay.agents.solvers.teaching import solve_teaching
from coplay.envs.errors import InputError
from coplay.envs.tabular.task import Game, TabularTask, TabularTeam
from coplay.envs.tabular.team import centralised
from coplay.envs.task import Task
from coplay.envs.teaching import Teaching

_MOST_WORK = 10**10
"""The most outcomes that `optimum` visits unasked, which takes about ten seconds."""


def solve(
    task: Task, discount: float | None = None, horizon: int | None = None, average: bool = False
) -> dict[str, Any]:
    """The optimal `value` from the start, with the criterion that it answers.

    It is for the team, for player 0, or for the player who faces a given opponent. With no
    criterion the task's usual discount holds. A horizon alone is undiscounted, except for a team,
    whose discount is part of its problem.
    """
    _require_task(task)
    if average and (discount, horizon) != (None, None):
        raise InputError("the long-run average takes neither a discount nor a horizon")
    if not isinstance(task, TabularTask | Teaching):
        best = task.best_return()
        if best is None or average or (discount, horizon) != (None, None):
            known = "" if best is None else "; only its best undiscounted return is known"
            raise InputError(f"{type(task).__name__} has no model to solve{known}")
        return {"value": best, "criterion": "the most that an episode can pay"}
    if average:
        return {"value": _value(task, 1.0, None), "criterion": "long-run average"}
    if horizon is None:
        horizon = task.last_step
    if discount is None:
        usual = horizon is None or isinstance(task, TabularTeam)
        discount = task.default_discount if usual else 1.0
    return {
        "value": _value(task, check_discount(discount, horizon), horizon),
        "criterion": "expected return",
        "discount": discount,
        "horizon": horizon,
    }


def _value(
    task: TabularTask | Teaching, discount: float, horizon: int | None, effort: float | None = None
) -> float:
    """No discounting and no horizon stand for the long-run average."""
    average = discount == 1 and horizon is None
    if isinstance(task, Teaching):
        return solve_teaching(task, None if average else discount, horizon, average)
    model = task.mdp if isinstance(task, Game) and task.opponent is not None else task.model
    if isinstance(task, TabularTeam):
        if horizon is not None:
            return solve_dec_pomdp(model, horizon, discount, effort).value
        if model.observations is not None:
            raise InputError("a team that does not see the state can be solved only for a horizon")
        model = centralised(model)
    if average:
        return (solve_average if model.n_players == 1 else solve_ergodic)(model).value
    if horizon is None:
        return solve_discounted(model, discount).value
    return horizon_value(model, horizon, discount)


def optimum(task: Task, max_episode_steps: int | None) -> float | None:
    """The best mean return of an episode, as `evaluate` scores it, or None where that is unknown
    or too costly. In a game it is the best reply to the task's opponent, by default random."""
    _require_task(task)
    task = task.for_one_controller()
    if not isinstance(task, TabularTask | Teaching):
        return task.best_return()
    horizon = min(filter(None, [task.last_step, task.step_limit(max_episode_steps)]), default=None)
    try:
        if horizon is None or horizon * len(task.model.probabilities) > _MOST_WORK:
            return None
        return _value(task, 1.0, horizon, effort=0.5)
    except InputError:
        return None


def _require_task(task: Any) -> None:
    if not isinstance(task, Task):
        raise InputError(
            f"expected a task, from make_task or env.unwrapped.task, not a {type(task).__name__}"
        )
