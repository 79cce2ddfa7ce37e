"""The file readers and the Dec-POMDP solver, small and large: `python benchmarks/formats.py`."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from dec_pomdp_problems import fire_fighting, meeting, unstructured
from timing import pin, report, seconds

from coplay.agents.solvers.dec_pomdp import solve_dec_pomdp
from coplay.envs import formats, make_task

PROBLEMS = {
    "DecTiger": (lambda: make_task("coplay/DecTiger-v0").model, (4, 6)),
    "meeting, 2 x 2": (partial(meeting, 2, sees_cell=False), (3, 4)),
    "meeting, 3 x 3, 9 observations": (partial(meeting, 3, sees_cell=True), (2, 3)),
    "fire fighting, 2 agents": (partial(fire_fighting, 2, 3), (3, 4)),
    "fire fighting, 3 agents": (partial(fire_fighting, 3, 3), (3,)),
    "random, 4 actions, 5 observations": (partial(unstructured, 100, 2, 4, 5), (2, 3)),
    "random, 6 actions, 8 observations": (partial(unstructured, 256, 2, 6, 8), (2,)),
    "random, 3 agents, 5 actions": (partial(unstructured, 20, 3, 5, 2), (3,)),
}


def timed(name: str, work: partial) -> None:
    report(name, 1000 * seconds(work, 3), "ms")


def main(folder: Path) -> None:
    for side in 3, 500:
        payoffs = np.random.default_rng(0).normal(size=(side, side, 2)).round(4)
        for path, players in (folder / "game.nfg", 2), (folder / "game.csv", 1):
            formats.write_payoffs(path, payoffs[..., :players])
            timed(f"read {path.suffix}, {side} x {side}", partial(formats.read_payoffs, path))
    text, arrays = folder / "problem.dpomdp", folder / "problem.npz"
    for name, (build, horizons) in PROBLEMS.items():
        model = build()
        formats.write_dpomdp(text, model)
        formats.save_model(arrays, model)
        print(f"{name}: {model}, {len(text.read_text().splitlines()):,} lines")
        timed("  read .dpomdp", partial(formats.read_dpomdp, text))
        timed("  load .npz", partial(formats.load_model, arrays))
        for horizon in horizons:
            solve = partial(solve_dec_pomdp, model, horizon)
            timed(f"  solve horizon {horizon}, value {solve().value:.6f}", solve)


if __name__ == "__main__":
    pin()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
