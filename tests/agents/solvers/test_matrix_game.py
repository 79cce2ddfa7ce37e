import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

from coplay.agents.solvers import solve_matrix_game
from coplay.envs import InputError


def games(count):
    rng = np.random.default_rng(0)
    for index in range(count):
        shape = rng.integers(1, 8, 2)
        plain, whole = rng.normal(size=shape), rng.integers(-1, 2, shape).astype(float)
        yield [
            plain,
            whole,
            np.full(shape, rng.normal()),
            plain[rng.integers(shape[0], size=shape[0])],
            plain[:1],
            plain * 10.0 ** rng.integers(-12, 13),
            plain * 10.0 ** rng.integers(-6, 7, (shape[0], 1)),
            plain * 10.0 ** rng.integers(-6, 7, shape),
            plain + 1e9,
            whole + plain * 10.0 ** rng.integers(-16, -5),
        ][index % 10]


def linear_programme_values(matrices):
    """Many games as one block-diagonal programme, which spares SciPy's cost per call."""
    spans = [np.ptp(matrix) or 1 for matrix in matrices]
    blocks = [(m - m.min()) / span + 1 for m, span in zip(matrices, spans, strict=True)]
    system = sparse.block_diag(blocks)
    tolerances = {"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9}
    solved = linprog(
        -np.ones(system.shape[1]), system, np.ones(system.shape[0]), options=tolerances
    )
    parts = np.split(solved.x, np.cumsum([matrix.shape[1] for matrix in matrices])[:-1])
    return [(1 / y.sum() - 1) * s + m.min() for y, s, m in zip(parts, spans, matrices, strict=True)]


def test_ten_thousand_games_agree_with_scipy_and_prove_their_own_value():
    matrices = list(games(10_000))
    for start in range(0, len(matrices), 50):
        some = matrices[start : start + 50]
        for matrix, expected in zip(some, linear_programme_values(some), strict=True):
            value, row, column = solve_matrix_game(matrix)
            rounding = 1e-15 * np.abs(matrix).max()
            assert abs(value - expected) <= 1e-6 * np.ptp(matrix) + rounding
            assert min(row.min(), column.min()) >= 0
            assert abs(row.sum() - 1) + abs(column.sum() - 1) < 1e-14
            assert (row @ matrix).min() >= value - 200 * rounding
            assert (matrix @ column).max() <= value + 200 * rounding


def test_a_game_worked_by_hand():
    value, row, column = solve_matrix_game([[3, -1], [-2, 1]])
    assert [value, *row, *column] == pytest.approx([1 / 7, 3 / 7, 4 / 7, 2 / 7, 5 / 7])


def test_one_enormous_payoff_does_not_blur_the_others():
    value, row, _ = solve_matrix_game([[3, -1, 1e12], [-2, 1, 5]])
    assert [value, *row] == pytest.approx([1 / 7, 3 / 7, 4 / 7], abs=1e-12)


def test_a_large_degenerate_game_does_not_cycle():
    moves = np.arange(61)
    value, row, _ = solve_matrix_game(np.sign((moves[:, None] - moves + 30) % 61 - 30))
    assert [value, *row] == pytest.approx([0] + [1 / 61] * 61, abs=1e-12)


@pytest.mark.parametrize("payoffs", [[[1, 2], [3]], [[np.nan]], [1, 2], [[]], [["a"]]])
def test_what_is_no_matrix_is_refused(payoffs):
    with pytest.raises(InputError, match="payoffs"):
        solve_matrix_game(payoffs)


@pytest.mark.parametrize("unit", [2.0**1022, 2.0**-1070])
def test_payoffs_at_the_ends_of_the_floating_point_range(unit):
    value, row, _ = solve_matrix_game(unit * np.array([[3, -1], [-3, 1]]))
    assert value / unit == pytest.approx(0, abs=1e-12)
    np.testing.assert_allclose(row, [0.5, 0.5])
