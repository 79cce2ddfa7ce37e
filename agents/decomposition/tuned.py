"""Each method's defaults on the two grid tasks.

Unless a comment says otherwise, they won the published sweeps penalties-tuning-2 and lift-tuning.
"""

from typing import Any

from coplay.envs.grid.lift import Lift
from coplay.envs.grid.predator_prey import PredatorPrey


def _hunting(
    learning_rate: float,
    discount: float,
    exploration_steps: int,
    final_epsilon: float,
    target_rate: float,
    prioritisation: float,
    **own: float,
) -> dict[str, Any]:
    return own | {
        "learning_rate": learning_rate,
        "discount": discount,
        "exploration_steps": exploration_steps,
        "annealing_steps": 180_000 - exploration_steps,
        "final_epsilon": final_epsilon,
        "target_rate": target_rate,
        "prioritisation": prioritisation,
    }


_PREDATOR_PREY = {
    # The winner discounts by 0.9, and then risks more lone catches.
    "avgm": _hunting(5e-3, 0.95, 120_000, 0.05, 0.05, 1, optimism=0.6),
    "iql": _hunting(2e-3, 0.9, 70_000, 0.1, 0.01, 1),
    # The winner copes with a penalty of 4, but scores less at the task's own, 2.
    "vdn": {"learning_rate": 2e-3, "discount": 0.98},
    "qmix": _hunting(2e-3, 0.95, 120_000, 0.02, 0.02, 1),
    "wqmix": _hunting(5e-3, 0.9, 70_000, 0.02, 0.05, 0.7, alpha=0.03),
    "qtran": _hunting(2e-3, 0.95, 120_000, 0.02, 0.02, 1, nopt_weight=0.1),
    "qplex": _hunting(5e-3, 0.95, 120_000, 0.05, 0.01, 0.7),
}

_LIFT = {
    # The winner explores less, and on some seeds never lifts the heaviest crate.
    "avgm": {
        "learning_rate": 2e-3,
        "discount": 0.7,
        "exploration_steps": 100_000,
        "final_epsilon": 0.1,
        "optimism": 1,
    },
    "iql": {"learning_rate": 2e-3, "discount": 0.7},
    "vdn": {"learning_rate": 5e-3, "discount": 0.7},
    "qmix": {"learning_rate": 5e-3, "discount": 0.7},
    "wqmix": {"learning_rate": 5e-3, "discount": 0.7},
    "qtran": {"learning_rate": 2e-3, "discount": 0.7},
    "qplex": {"learning_rate": 2e-3, "discount": 0.85},
}


def tuned(name: str) -> dict[type, dict[str, Any]]:
    """The `task_defaults` of the method with this name."""
    return {PredatorPrey: _PREDATOR_PREY[name], Lift: _LIFT[name]}
