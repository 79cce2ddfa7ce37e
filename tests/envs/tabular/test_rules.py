"""Each tabular environment against a naive reference or cases worked by hand."""

import itertools
from collections import Counter

import gymnasium
import numpy as np
import pytest

from coplay.envs import InputError, make_task


def kick(places, ball, actions, first, rows, columns, goal_rows):
    places = list(places)
    for mover in first, 1 - first:
        down, right = [(-1, 0), (1, 0), (0, 1), (0, -1), (0, 0)][actions[mover]]
        row, column = places[mover][0] + down, places[mover][1] + right
        if ball == mover and row in goal_rows and column == (-1, columns)[mover]:
            return (*places, ball), (1, -1)[mover]
        if (row, column) == places[1 - mover]:
            ball = 1 - mover
        elif 0 <= row < rows and 0 <= column < columns:
            places[mover] = row, column
    return (*places, ball), 0


@pytest.mark.parametrize(("rows", "columns", "goal_rows"), [(4, 5, (1, 2)), (3, 2, (0, 1, 2))])
def test_soccer_agrees_with_a_naive_reference(rows, columns, goal_rows):
    task = make_task("coplay/Soccer-v0", rows=rows, columns=columns)
    model, cells = task.model, rows * columns
    decoded = np.transpose(task.decode(np.arange(model.n_states))).tolist()
    states = [(divmod(a, columns), divmod(b, columns), ball) for a, b, ball in decoded]
    assert len(set(states)) == 2 * cells * (cells - 1)
    entries = itertools.product(states, itertools.product(range(5), repeat=2))
    for entry, ((*places, ball), actions) in enumerate(entries):
        expected, found = Counter(), Counter()
        for first in 0, 1:
            expected[kick(places, ball, actions, first, rows, columns, goal_rows)] += 0.5
        for outcome in range(*model.offsets[entry : entry + 2]):
            own, other = model.rewards[outcome]
            assert (other, model.ends[outcome]) == (-own, own != 0)
            found[states[model.successors[outcome]], own] += model.probabilities[outcome]
        assert found == expected


def test_soccer_kicks_off_where_littman_does():
    env = gymnasium.make("coplay/Soccer-v0", kickoff=1, render_mode="ansi")
    env.reset(seed=0)
    assert env.render().splitlines()[1:3] == ["  . . . a .  ", "  . B . . .  "]


def toy_text(name, **settings):
    return gymnasium.make(f"coplay/{name}-v0", **settings).unwrapped.P


def test_river_swim():
    table = toy_text("RiverSwim")
    assert table[0] == {0: [(1, 0, 5, False)], 1: [(0.7, 0, 0, False), (0.3, 1, 0, False)]}
    assert table[3][1] == [(0.1, 2, 0, False), (0.6, 3, 0, False), (0.3, 4, 0, False)]
    assert table[5] == {0: [(1, 4, 0, False)], 1: [(0.3, 5, 10_000, False), (0.7, 4, 0, False)]}


def test_six_arms():
    table = toy_text("SixArms")
    assert [table[0][arm][0][:2] for arm in range(6)] == [
        (1, 1), (0.15, 2), (0.1, 3), (0.05, 4), (0.03, 5), (0.01, 6),
    ]  # fmt: skip
    assert [table[1][action][0][1:3] for action in range(6)] == [(1, 50)] * 4 + [(0, 0), (1, 50)]
    assert [table[6][action][0][1:3] for action in range(6)] == [(0, 0)] * 5 + [(6, 6000)]


def test_navigation():
    table = toy_text("Navigation", map="S.G/H#.", slip=0.2, step_reward=-0.1)
    assert table[0][0] == [(0.8, 1, -0.1, False), (0.1, 3, -1, True), (0.1, 0, -0.1, False)]
    assert table[1][1] == [(0.8, 1, -0.1, False), (0.1, 0, -0.1, False), (0.1, 2, 1, True)]
    guided = toy_text("Navigation", map="S.G", slip=0, progress_reward=0.5)
    assert [guided[1][action][0][2] for action in range(4)] == [1.5, 0, -0.5, 0]


@pytest.mark.parametrize(
    "typed", ["\ufeffs.g\r\nh#.\r\n", "\n  S . G \n\n  H\t# .\n  ", ["S.G", "H#."], "S.G\rH#."]
)
def test_a_map_reads_as_people_type_it(typed):
    assert toy_text("Navigation", map=typed) == toy_text("Navigation", map="S.G/H#.")


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("S.G/..", "row 2 .* 2 cells"),
        ("S.G/.x.", "'X' in column 2"),
        ("S..", "no goal"),
        ("", "no start"),
    ],
)
def test_a_wrong_map_is_refused_with_the_place(typed, message):
    with pytest.raises(InputError, match=message):
        toy_text("Navigation", map=typed)


def test_in_the_big_match_the_top_row_settles_the_payoff():
    env = gymnasium.make("coplay/BigMatch-v0", opponent=[0, 0, 0])
    env.reset(seed=0)
    assert [env.step(row)[1] for row in (1, 1, 0, 1, 0)] == [0, 0, 1, 1, 1]
    env = gymnasium.make("coplay/BigMatch-v0", opponent=[1, 1, 1])
    env.reset(seed=0)
    assert [env.step(row)[1] for row in (1, 1, 0, 1, 0)] == [1, 1, 0, 0, 0]


def test_moves_are_right_at_the_far_end_of_a_large_map():
    rows = ["S" + "." * 149, *["." * 150] * 98, "." * 149 + "G"]
    model = make_task("coplay/Navigation-v0", map=rows, slip=0).model
    assert model.successors[-8:-4].tolist() == [14_999, 14_998, 14_997, 14_848]
