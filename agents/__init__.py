"""Learners, and in `coplay.agents.solvers` the exact answers to compare them with."""

from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any

from coplay.envs.errors import unknown
from coplay.envs.lazy import exports

if TYPE_CHECKING:
    from coplay.agents.learner import Learner

LEARNERS = {
    "q-learning": ("QLearning", "tabular.q_learning"),
    "rmax": ("RMax", "tabular.rmax"),
    "minimax-q": ("MinimaxQ", "tabular.minimax_q"),
    "iql": ("IQL", "decomposition.iql"),
    "vdn": ("VDN", "decomposition.vdn"),
    "qmix": ("QMIX", "decomposition.qmix"),
    "wqmix": ("WQMIX", "decomposition.wqmix"),
    "qtran": ("QTRAN", "decomposition.qtran"),
    "qplex": ("QPLEX", "decomposition.qplex"),
    "avgm": ("AVGM", "decomposition.avgm"),
    "optimal-teacher": ("OptimalTeacher", "teachers.optimal"),
    "rollout-teacher": ("RolloutTeacher", "teachers.rollout"),
    "scripted-teacher": ("ScriptedTeacher", "teachers.scripted"),
    "second-learner": ("SecondLearner", "teachers.second_learner"),
}
"""Each learner's name on the command line and in saved files, its class and its module."""

__getattr__ = exports(__name__, dict(LEARNERS.values()))


defined: dict[str, "type[Learner[Any]]"] = {}
"""Every `Learner` subclass with a name of its own that has been imported, users' too."""


def learner_names() -> list[str]:
    """The built-in names, those in the entry-point group `coplay.learners`, and `defined`."""
    return list(dict.fromkeys([*LEARNERS, *entry_points(group="coplay.learners").names, *defined]))


def learner_type(name: str) -> "type[Learner[Any]]":
    kind: type[Learner[Any]]
    if name in LEARNERS:
        kind = __getattr__(LEARNERS[name][0])
    elif name in defined:
        kind = defined[name]
    elif name in learner_names():
        kind = entry_points(group="coplay.learners")[name].load()
    else:
        raise unknown("agent", name, learner_names())
    return kind
