import json
import sys
from pathlib import Path

import pytest

from coplay.baselines.runs import imports

STUDY = """
imports = ["method.py"]
steps = 4
episodes = 1
curve_episodes = 1
[[environments]]
id = "doors"
[[agents]]
name = "tally"
[[agents]]
name = "Doubled"
"""

METHOD = """
from own_doors import Tally
from sizes import SIZE

class Doubled(Tally):
    name = "doubled"

    def metrics(self):
        return {"size": SIZE}
"""


@pytest.fixture
def set_size(own, monkeypatch):
    """Edit a file that the learner imports, and forget what a new process would not know."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    Path("method.py").write_text(METHOD)

    def write(size):
        Path("sizes.py").write_text(f"SIZE = {size}")
        imports.imported_files.clear()
        for module in "sizes", "method":
            sys.modules.pop(module, None)

    write(1)
    return write


def result(pattern):
    (file,) = Path().glob(f"{pattern}/result.json")
    return json.loads(file.read_text())


def test_a_sweep_redoes_only_the_runs_that_used_the_edited_file(coplay, set_size):
    Path("s.toml").write_text(STUDY)
    assert "--import=" in coplay("sweep s.toml -j 1").stdout
    set_size(2)
    assert "sizes.py changed" in coplay("sweep s.toml -j 1", status=2).stderr
    assert "2 finished already" in coplay("sweep s.toml --edited keep").stderr
    assert result("runs/s/*/doubled-*/*")["size"] == 1
    notes = coplay("sweep s.toml -j 1 --edited redo").stderr
    assert "1 finished already" in notes and "another version" not in notes
    assert result("runs/s/*/doubled-*/*")["size"] == 2


def test_redo_never_clears_a_folder_of_another_run(coplay, set_size):
    train = "train doors doubled --import method.py --out a"
    coplay(f"{train} --steps 4")
    set_size(2)
    assert "--edited redo" in coplay(f"{train} --steps 8", status=2).stderr
    assert "seed=0, not 1" in coplay(f"{train} --seed 1 --edited redo", status=2).stderr
    assert result("a")["size"] == 1
    coplay(f"{train} --steps 4 --edited redo")
    assert result("a")["size"] == 2
