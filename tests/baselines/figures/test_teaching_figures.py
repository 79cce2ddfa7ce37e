import gymnasium
import numpy as np
import pytest

from coplay.agents import OptimalTeacher, ScriptedTeacher
from coplay.baselines import reproduce
from coplay.baselines.figures import teaching
from coplay.envs import InputError


def make(**settings):
    return gymnasium.make("coplay/Teaching-v0", max_episode_steps=100, **settings)


def test_compare_puts_the_optimal_teacher_above_the_scripts():
    lines = teaching.compare(make(temperature=1, grid=30)).axes[0].lines
    means = {line.get_label(): line.get_ydata().mean() for line in lines}
    assert len(means) == 6 and max(means, key=means.get) == "optimal"


def test_compare_labels_a_list_of_teachers_by_what_differs():
    env = make(temperature=1)
    teachers = [ScriptedTeacher(env, script=script) for script in ("constant", "tit_for_tat")]
    lines = teaching.compare(env, teachers, episodes=2).axes[0].lines
    assert [line.get_label() for line in lines] == [
        "scripted-teacher script=constant",
        "scripted-teacher script=tit_for_tat",
    ]


def test_the_plane_has_q_of_cooperating_across():
    teacher = OptimalTeacher(make(temperature=2, grid=20), discount=0.9)
    axes = teaching.policy_plane(teacher, steps=30).axes[0]
    shown = axes.collections[0].get_array()
    assert shown[0, 15] == 0 and shown[15, 10] == 1  # rewards a likely cooperator only
    assert axes.get_xlim() == pytest.approx((-13, 10), abs=1)
    assert np.array_equal(axes.lines[0].get_xydata()[-1], teacher.trajectory(30)[-1].q[0])
    with pytest.raises(InputError, match="two actions"):
        teaching.policy_plane(OptimalTeacher(make(game=np.eye(3), grid=3)))


@pytest.mark.parametrize(
    ("name", "figure", "lines"),
    [
        ("teaching", teaching.against_temperature, 10),
        ("teaching", teaching.against_time, 9),
        ("block-pushing", teaching.against_switch, 2),
    ],
)
def test_the_stored_results_can_be_drawn(name, figure, lines):
    results = reproduce.stored_results(reproduce.published_sweep(name))
    assert len(figure(results).axes[0].lines) == lines


@pytest.mark.parametrize("teacher", ["tit for tat", "second learner"])
def test_a_stored_run_repeats(teacher):
    stored = reproduce.stored_results(reproduce.published_sweep("teaching"))
    measured = teaching.cooperation(3, teacher, temperature=1)["score"]
    assert measured == pytest.approx(stored.scores("T = 1", teacher)[3], abs=0.02)
