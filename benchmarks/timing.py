"""What the benchmarks share."""

import os
import statistics
import time
from collections.abc import Callable


def pin(cores: int = 1) -> None:
    """Keep this process, and its children, on the first `cores` cores where the system allows."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])


def seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The median wall time of `work`, after one call that pays for compiling."""
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def report(name: str, value: float, unit: str) -> None:
    print(f"{name:<64}{value:>12,.3g} {unit}", flush=True)
