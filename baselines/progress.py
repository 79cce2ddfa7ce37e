"""Progress bars, on standard error."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(total: int, done: int, unit: str) -> "tqdm[Any]":
    """In a log file, as on a cluster, it is redrawn only twice a minute."""
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(
        total=total,
        initial=done,
        unit=unit,
        unit_scale=total >= 10_000,
        mininterval=interval,
        maxinterval=60,
        miniters=1,
    )
