"""Learners, and in `coplay.agents.solvers` the exact answers to compare them with."""

from typing import TYPE_CHECKING, Any

from coplay.envs.errors import unknown
from coplay.envs.lazy import exports

if TYPE_CHECKING:
    from coplay.agents.learner import Learner

LEARNERS = {
    "q-learning": ("QLearning", "tabular.q_learning"),
    "rmax": ("RMax", "tabular.rmax"),
    "minimax-q": ("MinimaxQ", "tabular.minimax_q"),
}
"""Each learner's name on the command line and in saved files, its class and its module."""

__getattr__ = exports(__name__, dict(LEARNERS.values()))


def learner_type(name: str) -> "type[Learner[Any]]":
    if name not in LEARNERS:
        raise unknown("agent", name, LEARNERS)
    kind: type[Learner[Any]] = __getattr__(LEARNERS[name][0])
    return kind
