"""Value decomposition: one trainer, and one short file for each method.

A method of your own needs `Method` and `Decomposition`; see examples/own_method.py.
"""

from coplay.envs.errors import require_extra
from coplay.envs.lazy import exports

require_extra("deep", "torch")

__getattr__ = exports(
    __name__,
    {
        "Decomposition": "trainer",
        "Method": "method",
        "Mixing": "method",
        "Teams": "minibatch",
        "TrainerSettings": "settings",
        "Transitions": "minibatch",
        "chosen": "minibatch",
        "td_target": "method",
    },
)
