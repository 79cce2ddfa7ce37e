from fractions import Fraction
from itertools import product

import numpy as np
import pytest

from coplay.agents.solvers.average import solve_average, solve_patiently
from coplay.envs import InputError, TabularModel, make_task


def mdp(transitions, rewards, ends=False):
    """From dense [state, action, next state] and [state, action]. It starts in state 0."""
    transitions, states = np.array(transitions, float), np.arange(len(transitions))
    paid = np.array(rewards, float)[..., None, None]
    return TabularModel.from_table(states == 0, transitions, states, paid, ends)


def exact_gain(chain, rewards):
    """(1 − γ)·V for γ = 1 − 10⁻⁶⁰, in rational arithmetic, which is the gain to 20 digits."""
    hazard, size = Fraction(1, 10**60), len(chain)
    rows = []
    for state, row in enumerate(chain):
        rows.append([-(1 - hazard) * Fraction(p) * (j != state) for j, p in enumerate(row)])
        rows[-1][state] = hazard - sum(rows[-1])
        rows[-1].append(hazard * Fraction(rewards[state]))
    for pivot, state in product(range(size), repeat=2):
        if state != pivot and (factor := rows[state][pivot] / rows[pivot][pivot]):
            rows[state] = [a - factor * b for a, b in zip(rows[state], rows[pivot], strict=True)]
    return [float(row[-1] / row[state]) for state, row in enumerate(rows)]


@pytest.mark.parametrize("rare", [1.0, 1e-5, 1e-10])
@pytest.mark.parametrize("seed", range(12))
def test_the_optimum_is_the_best_of_all_policies(seed, rare):
    """Most moves are certain, so these chains are often periodic or in several parts."""
    rng, states = np.random.default_rng(seed), np.arange(4)
    main, other = np.eye(4)[rng.integers(4, size=(2, 4, 2))]
    transitions = main + other * rare * (rng.random((4, 2, 1)) < 0.4)
    transitions[rng.random(4) < 0.2] = 0
    transitions += (transitions.sum(axis=2, keepdims=True) == 0) * np.eye(4)[:, None]
    transitions /= transitions.sum(axis=2, keepdims=True)
    rewards = rng.normal(size=(4, 2))
    gains = {
        actions: exact_gain(transitions[states, actions], rewards[states, actions])
        for actions in product(range(2), repeat=4)
    }
    solution = solve_average(mdp(transitions, rewards))
    best = np.max(list(gains.values()), axis=0)
    assert solution.values == pytest.approx(best, abs=1e-7)
    assert gains[tuple(solution.policy.argmax(axis=1))] == pytest.approx(best, abs=1e-7)


def test_a_rare_way_out_is_worth_any_wait():
    leak = 1e-30
    transitions = [[[1, 0], [1, leak]], [[0, 1], [0, 1]]]
    model = mdp(transitions, [[0.9, -5], [1, 1]])
    assert solve_average(model).value == pytest.approx(1)
    assert solve_patiently(model).value == pytest.approx(0.9)


def test_a_large_periodic_model():
    """A ring that pays once a lap, with a shortcut from the middle. It is too large to factor."""
    size = 3000
    successors = (np.arange(size)[:, None, None] + np.ones((2, 1), int)) % size
    successors[size // 2 - 1, 1] = 0
    paid = (successors == 0)[..., None]
    model = TabularModel.from_table(np.arange(size) == 0, np.ones((size, 2, 1)), successors, paid)
    assert solve_average(model).values == pytest.approx(2 / size, rel=1e-9)


def test_a_large_slow_model_meets_the_optimality_equation():
    model = make_task("coplay/Teaching-v0", temperature=2, grid=60).model
    solution = solve_average(model)
    bias = solution.q.max(axis=1)
    best = model.expect(model.rewards[:, 0] + bias[model.successors]).reshape(-1, 2).max(axis=1)
    assert best - bias == pytest.approx(solution.value, abs=1e-8 * np.ptp(bias))
    assert solve_patiently(model).value == pytest.approx(solution.value, abs=1e-5)


def test_a_large_well_connected_model_meets_the_optimality_equation():
    rng, size = np.random.default_rng(0), 20_000
    chances, successors = rng.dirichlet([1] * 3, (size, 2)), rng.integers(size, size=(size, 2, 3))
    rewards = rng.normal(size=(size, 2))
    start = np.arange(size) == 0
    model = TabularModel.from_table(start, chances, successors, rewards[..., None, None])
    solution = solve_average(model)
    bias = solution.q.max(axis=1)
    best = (rewards + (chances * bias[successors]).sum(axis=2)).max(axis=1)
    assert np.abs(best - bias - solution.value).max() < 1e-7


def test_models_with_no_average_are_refused():
    with pytest.raises(InputError, match=r"can end \(state 0, action 0\)"):
        solve_average(mdp([[[1]]], [[1]], ends=True))
    with pytest.raises(InputError, match="one player"):
        solve_average(make_task("coplay/Soccer-v0").model)
    with pytest.raises(InputError, match="use solve_patiently"):
        solve_average(make_task("coplay/Teaching-v0", temperature=0.05, grid=60).model)
