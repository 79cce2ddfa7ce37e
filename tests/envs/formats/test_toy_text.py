import gymnasium
import pytest

from coplay.agents.solvers import horizon_value
from coplay.envs import InputError
from coplay.envs.formats import from_toy_text


def test_cliff_walking_takes_thirteen_steps():
    assert horizon_value(from_toy_text(gymnasium.make("CliffWalking-v1")), 50) == -13


def test_frozen_lake_agrees_with_induction_on_its_own_table():
    env = gymnasium.make("FrozenLake-v1")
    table, values = env.unwrapped.P, [0.0] * 16
    for _ in range(100):
        values = [
            max(sum(p * (r + values[s] * (not end)) for p, s, r, end in o) for o in row.values())
            for row in table.values()
        ]
    assert horizon_value(from_toy_text(env), 100) == pytest.approx(values[0])


STAY = [(1.0, 0, 0.0, False)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((gymnasium.make("CartPole-v1"),), "no transition table"),
        (({0: {0: STAY}},), "pass start"),
        (({0: {0: STAY}, 2: {0: STAY}}, [1, 0]), r"P\[1\]"),
        (({0: {0: STAY}, 1: {0: STAY, 1: STAY}}, [1, 0]), "2 actions"),
        (({0: {0: [(0.5, 0, 0.0, False)]}}, [1]), "sum to 0.5"),
    ],
)
def test_mistakes(arguments, message):
    with pytest.raises(InputError, match=message):
        from_toy_text(*arguments)
