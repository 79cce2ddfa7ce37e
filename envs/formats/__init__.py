"""The field's file formats. Reading a file runs no code."""

from coplay.envs.lazy import exports

__getattr__ = exports(
    __name__,
    {
        "read_payoffs": "payoffs",
        "write_payoffs": "payoffs",
    },
)
