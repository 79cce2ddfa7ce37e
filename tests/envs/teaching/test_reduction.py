import numpy as np
import pytest
from scipy.special import softmax

from coplay.envs import InputError
from coplay.envs.teaching import FiniteStudent, Teaching, teacher_mdp


def test_a_finite_student_worked_by_hand():
    student = FiniteStudent([[0.25, 0.75], [1, 0]], [[[1, 0], [0, 1]], [[1, 0], [0, 0]]], start=1)
    model = teacher_mdp(student, valuation=[3, -1])
    assert model.start.tolist() == [0, 1]
    assert model.toy_text == {
        0: {
            0: [(0.25, 1, 3, False), (0.75, 0, -1, False)],
            1: [(0.25, 0, 3, False), (0.75, 1, -1, False)],
        },
        1: {0: [(1, 1, 3, False)], 1: [(1, 0, 3, False)]},
    }


def test_a_grid_keeps_the_expected_q_values():
    game, start = np.array([[4.0, -1.0], [0.0, 2.0], [1.0, 1.5]]), [0.3, 5.0, 1.1]
    model = teacher_mdp(game=game, start_q=start, temperature=1.5, grid=7)
    axes = np.linspace([-1, 0, 1], [4, 5, 1.5], 7).T
    q = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 3)
    rho = softmax(q / 1.5, axis=1)
    assert model.start @ q == pytest.approx(start)
    assert model.expect(model.rewards[:, 0])[::2] == pytest.approx(rho[:, 0])
    for action in range(3):
        expected = q[:, [action]] + rho[:, [action]] * 0.1 * (game[action] - q[:, [action]])
        assert model.expect(q[model.successors, action]) == pytest.approx(expected.ravel())


@pytest.mark.parametrize(
    ("settings", "size"),
    [
        ({"grid": 100_000}, "1.0e\\+10"),
        ({"student": "q", "grid": 200}, "1.0e\\+19"),
        ({"student": "q", "memory": 9}, "over"),
    ],
)
def test_a_model_that_would_not_fit_is_refused_with_its_size(settings, size):
    with pytest.raises(InputError, match=f"has {size}"):
        teacher_mdp(**settings)
    assert not hasattr(Teaching(**settings), "model")
