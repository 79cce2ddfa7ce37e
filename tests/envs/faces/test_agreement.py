"""The faces against Gymnasium's own vector environment and PettingZoo's own conversion."""

import copy

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode
from pettingzoo.utils import aec_to_parallel

import coplay.envs


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    ("env_id", "settings"),
    [
        ("coplay/Soccer-v0", {"rows": 2, "columns": 2}),
        ("coplay/PredatorPrey-v0", {"size": 3, "n_agents": 4, "n_prey": 1, "action_mask": True}),
        ("coplay/Teaching-v0", {}),
    ],
)
def test_the_native_vector_env_plays_as_sync_vector_env(env_id, settings, mode):
    settings = {"num_envs": 4, "max_episode_steps": 7, **settings}
    ours = gymnasium.make_vec(env_id, autoreset_mode=mode, **settings)
    theirs = gymnasium.make_vec(
        env_id, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}, **settings
    )
    assert data_equivalence(*(env.reset(seed=[5, 1, 9, 2]) for env in (ours, theirs)))
    ours.action_space.seed(0)
    for _ in range(60):
        actions = ours.action_space.sample()
        found, expected = ours.step(actions), theirs.step(actions)
        assert data_equivalence(found[:3], expected[:3])
        np.testing.assert_array_equal(found[3], expected[3] & ~expected[2])
        assert data_equivalence({key: found[4][key] for key in expected[4]}, expected[4])
        ended = found[2] | found[3]
        if mode is AutoresetMode.DISABLED and ended.any():
            pair = (env.reset(options={"reset_mask": ended})[0] for env in (ours, theirs))
            assert data_equivalence(*pair)


@pytest.mark.parametrize("env_id", ["coplay/Soccer-v0", "coplay/Lift-v0"])
def test_aec_plays_as_parallel(env_id):
    ours = pettingzoo.make("parallel", env_id, max_cycles=30)
    converted = aec_to_parallel(pettingzoo.make("aec", env_id, max_cycles=30))
    assert data_equivalence(ours.reset(seed=3), converted.reset(seed=3))
    rng = np.random.default_rng(0)
    while ours.agents:
        actions = {agent: rng.integers(ours.action_space(agent).n) for agent in ours.agents}
        found, expected = ours.step(actions), converted.step(actions)
        assert data_equivalence(found, tuple(map(dict, expected)))


def test_a_player_sees_the_opponents_last_action_but_never_its_current_one():
    env = pettingzoo.make("aec", "coplay/RepeatedGame-v0", game="rock_paper_scissors")
    env.reset(seed=0)
    seen = []
    for action in 2, 1, 0, 0:
        seen.append(env.last()[4]["opponent_action"])
        before = env.state()
        env.step(action)
        if env.agent_selection == "player_1":
            assert env.rewards == {"player_0": 0, "player_1": 0}
            np.testing.assert_array_equal(env.state(), before)
    assert seen == [-1, -1, 1, 2]


def test_a_team_earns_the_team_reward_through_gymnasium_whatever_the_reward_setting():
    env = gymnasium.make("coplay/MatrixGame-v0", game="qtran", reward="shares")
    env.reset(seed=0)
    assert env.step([0, 0])[1] == 8


def test_a_longer_limit_than_the_default_is_kept():
    env = gymnasium.make("coplay/RepeatedGame-v0", max_episode_steps=150)
    env.reset(seed=0)
    assert [env.step(0)[3] for _ in range(150)] == [False] * 149 + [True]
    assert coplay.envs.make_batch("coplay/RepeatedGame-v0").max_episode_steps == 100


def test_an_ending_on_the_last_step_is_no_cut_off():
    env = gymnasium.make("coplay/TwoStep-v0", max_episode_steps=2)
    for one in env, gymnasium.make(gymnasium.wrappers.RecordEpisodeStatistics(env).spec):
        one.reset(seed=0)
        assert [one.step([0, 0])[2:4] for _ in range(2)] == [(False, False), (True, False)]
    assert env.spec.max_episode_steps == gymnasium.make(env.spec).spec.max_episode_steps == 2
    assert gymnasium.make_vec(env.spec, 2).batch.max_episode_steps == 2


def test_gymnasiums_own_vector_environment_keeps_that_promise():
    env = gymnasium.make_vec("coplay/TwoStep-v0", 1, "sync", max_episode_steps=2)
    env.reset(seed=0)
    _, (_, _, terminated, truncated, _) = (env.step([[0, 0]]) for _ in range(2))
    assert (terminated.item(), truncated.item()) == (True, False)


@pytest.mark.parametrize(
    ("settings", "limit"),
    [({}, 100), ({"horizon": 150}, 150), ({"horizon": 150, "max_episode_steps": 100}, 100)],
)
def test_only_the_default_limit_gives_way_to_a_longer_horizon(settings, limit):
    env_id = "coplay/DecPomdp-v0"
    env = gymnasium.make(env_id, **settings)
    env.reset(seed=0)
    ends = limit == settings.get("horizon")
    assert [env.step([0, 0])[2:4] for _ in range(limit)][-1] == (ends, not ends)
    assert env.spec.max_episode_steps == limit
    assert gymnasium.make_vec(env_id, 2, **settings).batch.max_episode_steps == limit
    assert coplay.envs.make_batch(env_id, **settings).max_episode_steps == limit
    assert pettingzoo.make("aec", env_id, horizon=limit).max_cycles == limit


def test_a_batch_takes_the_limits_that_gymnasium_does():
    for limit in -1, None, 10**30:
        batch = coplay.envs.make_batch("coplay/Soccer-v0", max_episode_steps=limit)
        assert batch.max_episode_steps is None


def test_a_copy_for_tree_search_can_be_given_its_own_luck():
    def future(seed):
        twin = copy.deepcopy(env)
        if seed is not None:
            twin.np_random = np.random.default_rng(seed)
        assert (twin.state() == env.state()).all()
        return [twin.step(1)[0] for _ in range(50)]

    env = gymnasium.make("coplay/RiverSwim-v0")
    env.reset(seed=0)
    assert future(1) == future(1) != future(2) != future(None) == future(None)

    first, second = (gymnasium.make("coplay/PredatorPrey-v0") for _ in range(2))
    first.np_random, second.np_random = np.random.default_rng(3), np.random.default_rng(3)
    assert (first.reset()[0] == second.reset()[0]).all()
