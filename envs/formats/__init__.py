"""The field's file formats. Reading a file runs no code."""

from coplay.envs.lazy import exports

__getattr__ = exports(
    __name__,
    {
        "from_toy_text": "toy_text",
        "load_model": "npz",
        "save_model": "npz",
        "read_dpomdp": "dpomdp",
        "write_dpomdp": "dpomdp_writer",
        "read_payoffs": "payoffs",
        "write_payoffs": "payoffs",
    },
)
