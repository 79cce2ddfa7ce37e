"""Real processes, really killed."""

import json
import signal
from pathlib import Path

import pytest

from coplay.agents.learner import Learner

# Imports and compiles once, then forks a run for each moment to kill it at. A run saves at every
# chance, and dies by SIGKILL: half-way, then at its nth file operation, then at random times.
KILLER = """
import os, random, signal, sys
from pathlib import Path
from coplay.baselines.runs import training
from coplay.baselines.runs.plan import Training

plan = Training.model_validate_json(sys.argv[1])
training.train(plan, Path("whole"))
training.checkpoint_interval = lambda *_: 0
training.CHUNK_SECONDS = 0.01

def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)

def die_at_operation(count):
    def counted(operation):
        def wrapper(*arguments):
            nonlocal count
            if (count := count - 1) < 0:
                die()
            return operation(*arguments)
        return wrapper
    os.fsync, os.replace = counted(os.fsync), counted(os.replace)

rng = random.Random(0)
for moment in [None, *range(18), *(rng.uniform(0.01, 0.08) for _ in range(6))]:
    if (child := os.fork()) == 0:
        if moment is None:
            half = plan.steps / 2
            training.train(plan, Path("broken"), lambda run: run.learner.steps > half and die())
        elif isinstance(moment, int):
            die_at_operation(moment)
        else:
            signal.signal(signal.SIGALRM, die)
            signal.setitimer(signal.ITIMER_REAL, moment)
        training.train(plan, Path("broken"))
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
training.checkpoint_interval = lambda *_: 600
training.train(plan, Path("broken"))
"""

SMALL_GRID = {"size": 4, "n_agents": 2, "n_prey": 2, "max_episode_steps": 20}


@pytest.mark.parametrize(
    "plan",
    [
        {"environment": "coplay/Soccer-v0", "agent": "minimax-q", "steps": 600_000},
        {
            "environment": "coplay/PredatorPrey-v0",
            "settings": SMALL_GRID,
            "agent": "vdn",
            "steps": 6000,
        },
    ],
    ids=["tabular", "deep"],
)
def test_sigkill_at_any_moment_changes_nothing(spawn, contents, plan):
    process = spawn("-c", KILLER, json.dumps(plan))
    statuses, errors = process.communicate()
    assert process.returncode == 0, errors
    assert statuses.split()[:19] == ["-9"] * 19 and set(statuses.split()) <= {"-9", "0"}, errors
    assert contents("broken") == contents("whole")
    assert not list(Path("broken").glob(".[np]*"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_in_the_compiled_loop_stops_at_a_checkpoint(
    spawn, wait_for, coplay, contents, number
):
    command = "train soccer minimax-q --evaluate-every 1e12"
    process = spawn("-m", "coplay.baselines.cli", *command.split(), "--steps=1e12", "--out=a")
    wait_for(lambda: process.stderr.read(1))  # the progress bar
    assert "in use" in coplay(f"{command} --out a", status=2).stderr
    process.send_signal(number)
    errors = process.communicate(timeout=60)[1]
    assert process.returncode == 130 and "Interrupted" in errors and "Traceback" not in errors
    steps = Learner.load("a/checkpoint.safetensors").steps
    assert "Resuming" in coplay(f"{command} --steps {steps + 1000} --out a").stderr
    coplay(f"{command} --steps {steps + 1000} --out whole")
    assert contents("a") == contents("whole")
