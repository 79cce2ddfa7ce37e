"""Numbers as files spell them."""

import math

import numpy as np


def parse_number(word: str) -> float | None:
    """A finite decimal, or a fraction such as 1/3; None for anything else."""
    top, slash, bottom = word.replace("−", "-").partition("/")
    try:
        value = float(top) / float(bottom) if slash else float(top)
    except (ValueError, ZeroDivisionError):
        return None
    return value if math.isfinite(value) and "_" not in word else None


def parse_count(word: str) -> int | None:
    """A whole number from 0 up; None for anything else. Digits past any limit are not parsed."""
    return int(word) if word.isascii() and word.isdigit() and len(word) < 100 else None


def decimal(value: float) -> str:
    """The shortest digits that read back exactly, with no exponent, which some readers lack."""
    return np.format_float_positional(value, trim="-")
