"""A sweep of 1,000 short tabular runs on two cores, and its report: python benchmarks/sweeps.py

Each figure is the wall time of a whole command, with start-up, after the kernels are cached.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import pin, report

SWEEP = """
seeds = {seeds}
steps = 10_000

[[environments]]
id = "RiverSwim"
settings = {{ max_episode_steps = 200 }}

[[environments]]
id = "SixArms"
settings = {{ max_episode_steps = 200 }}

[[environments]]
id = "Navigation"

[[environments]]
id = "Soccer"
vary = {{ opponent = ["random", "minimax"] }}

[[agents]]
name = "q-learning"
vary = {{ epsilon = [0.1, 0.3, 1.0] }}

[[agents]]
name = "rmax"
"""


def coplay(*arguments: object) -> float:
    start = time.perf_counter()
    command = [sys.executable, "-m", "coplay.baselines.cli", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - start


def sweep_and_report(folder: Path, seeds: int) -> tuple[float, float, float]:
    file, out = folder / "sweep.toml", folder / f"seeds-{seeds}"
    file.write_text(SWEEP.format(seeds=seeds))
    sweep = "sweep", file, "--out", out, "--jobs", 2
    return coplay(*sweep), coplay(*sweep), coplay("report", out)


if __name__ == "__main__":
    pin(2)
    with tempfile.TemporaryDirectory() as name:
        sweep_and_report(Path(name), seeds=1)
        first, again, page = sweep_and_report(Path(name), seeds=50)
    report("sweep of 1,000 runs of 10,000 steps, two workers", first, "s")
    report("the same sweep again, with every run finished", again, "s")
    report("its report", page, "s")
