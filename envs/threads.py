"""Shares a compiled loop's worlds among threads. Each world has its own random state, so the
result is the same for any number of them.

These are plain Python threads around kernels that release the GIL. Numba's own threading layers
either abort after `fork` or may not be entered from two threads.
"""

import os
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

import numba

_WORK_PER_THREAD = 250_000
"""About 0.1 ms, in the units of `worthwhile`; for less, waking a thread costs what it saves."""

_jobs: SimpleQueue[Any] = SimpleQueue()
_workers: list[threading.Thread] = []


def worthwhile(agent_steps: int, observation_bytes: int) -> int:
    """How many threads gain time, within the cores at hand and `NUMBA_NUM_THREADS`."""
    work = agent_steps * (observation_bytes + 32)
    return max(1, min(work // _WORK_PER_THREAD, int(numba.config.NUMBA_NUM_THREADS)))


def spread(loop: Callable[..., int], count: int, threads: int, *arguments: Any) -> int:
    """The sum of `loop(first, end, *arguments)` over `threads` equal parts of `range(count)`."""
    while len(_workers) < threads - 1:
        _workers.append(threading.Thread(target=_work, args=(_jobs,), name="coplay", daemon=True))
        _workers[-1].start()
    results: SimpleQueue[Any] = SimpleQueue()
    for part in range(1, threads):
        bounds = count * part // threads, count * (part + 1) // threads
        _jobs.put((results, loop, *bounds, *arguments))
    parts = [_attempt(loop, 0, count // threads, *arguments)]
    parts += [results.get() for _ in range(1, threads)]
    for result in parts:
        if isinstance(result, Exception):
            raise result
    return sum(parts)


def _attempt(loop: Callable[..., int], *arguments: Any) -> Any:
    try:
        return loop(*arguments)
    except Exception as error:
        return error


def _work(jobs: SimpleQueue[Any]) -> None:
    while True:
        results, *call = jobs.get()
        results.put(_attempt(*call))
        del call  # or the last step's arrays would outlive their batch


def _forget_workers() -> None:
    """A forked child has none of its parent's threads."""
    global _jobs
    _jobs = SimpleQueue()
    _workers.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)
