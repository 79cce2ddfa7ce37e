"""coplay's environments. Importing this registers every id with Gymnasium and PettingZoo."""

from coplay.envs.errors import InputError
from coplay.envs.lazy import exports
from coplay.envs.registry import ids, make_batch, make_task, register

__all__ = ["InputError", "ids", "make_batch", "make_task", "register"]

__getattr__ = exports(
    __name__,
    {
        "Batch": "batch",
        "Outcome": "tabular.outcomes",
        "TabularModel": "tabular.model",
    },
)
