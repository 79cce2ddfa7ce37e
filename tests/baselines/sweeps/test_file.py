from pathlib import Path

import pytest

from coplay.baselines.sweeps.file import Sweep

GOOD = """\
seeds = 2
steps = 100

[[environments]]
id = "soccer"
vary = { kickoff = [0, 1] }

[[agents]]
name = "q-learning"
vary = { discount = [0.5, 0.9], initial_q = [1] }

[[agents]]
name = "rmax"
label = "R-MAX {known_after}"
on = ["Soccer kickoff=1"]
steps = 7

[agents.settings]
known_after = 3

[[literature]]
environment = "Soccer kickoff=1"
agent = "R-MAX 3"
value = 1.0
mark = "unconfirmed"
"""


def runs(data):
    Path("s.toml").write_bytes(data)
    return Sweep(Path("s.toml")).runs()


def test_tables_are_crossed(here):
    found = [(r.environment, r.agent, r.plan.seed, r.plan.steps) for r in runs(GOOD.encode())]
    expected = [
        (f"Soccer kickoff={kickoff}", f"q-learning discount={discount}", seed, 100)
        for kickoff in (0, 1)
        for discount in (0.5, 0.9)
        for seed in (0, 1)
    ]
    assert found == expected + [("Soccer kickoff=1", "R-MAX 3", seed, 7) for seed in (0, 1)]


def test_a_file_saved_on_windows_reads_the_same(here):
    assert runs(GOOD.replace("\n", " \r\n").encode("utf-8-sig")) == runs(GOOD.encode())


def test_folders_follow_settings_and_not_labels(here):
    folders = [run.folder for run in runs(GOOD.encode())]
    assert len(set(folders)) == len(folders)
    relabelled = GOOD.replace('"q-learning"', '"q-learning"\nlabel = "Q {discount}"')
    assert [run.folder for run in runs(relabelled.encode())] == folders


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds =", "seed =", "line 1: unknown setting 'seed'; did you mean 'seeds'?"),
        ("[[literature]]", "[[literatur]]", "line 21: unknown setting 'literatur'; did you mean"),
        ("vary = { k", "varry = { k", "line 6, [[environments]] 1: unknown setting 'varry'; did"),
        (
            'id = "',
            'idd = "',
            "line 5, [[environments]] 1: unknown setting 'idd'; did you mean 'id'",
        ),
        ('"soccer"', '"socer"', "line 5, [[environments]] 1: unknown environment 'socer'; did"),
        ("{ kickoff", "{ kick_off", "line 6, [[environments]] 1: unknown setting 'kick_off'; did"),
        ("discount", "discont", "line 10, [[agents]] 1: unknown setting 'discont'; did you mean"),
        ("0.9]", "1.9]", "line 10, [[agents]] 1: discount=1.9: "),
        ('"rmax"', '"r-max"', "line 13, [[agents]] 2: unknown agent 'r-max'; did you mean 'rmax'?"),
        ("after = 3", "after = 3\ndiscout = 0", "line 20, [[agents]] 2: unknown setting 'discout'"),
        ("{known_after}", "{known}", "line 14, [[agents]] 2: unknown setting in the label 'known'"),
        ('on = ["Soccer ', 'on = ["Socer ', "line 15, [[agents]] 2: unknown environment label"),
        ('agent = "R-MAX 3"', 'agent = "RMAX 3"', "line 23, [[literature]] 1: unknown agent label"),
        ("[0.5, 0.9]", "[0.5, 0.5]", "repeats the settings"),
        ("[0.5, 0.9]", "0.5", "line 10, [[agents]] 1: vary=0.5: Input should be a valid list"),
        ('"q-learning"', '"q-learning"\nlabel = "Q"', "labels two different sets of runs"),
        ("seeds = 2", "seeds = [1, 1]", "a seed is listed twice"),
        ("seeds = 2", "seeds = 90000", "100,000 runs at most"),
        ("steps = 100", "steps = ", "is not TOML in UTF-8: Invalid value (at line 2"),
        ("steps = 100", 'imports = ["gone.py"]', "there is no file"),
        ("[[literature]]", '[[environments]]\nid = "Lift"\n[[literature]]', "on Lift: "),
    ],
)
def test_a_mistake_is_placed_before_anything_runs(coplay, old, new, message):
    assert old in GOOD
    Path("s.toml").write_text(GOOD.replace(old, new))
    assert message in coplay("sweep s.toml", status=2).stderr
    assert not Path("runs").exists()
