import gymnasium
import pytest
from gymnasium import spaces

from coplay.envs import InputError
from coplay.envs.registry import ids, is_multi_agent


def make(name, **settings):
    """As EPyMARL does with its `key`."""
    return gymnasium.make(f"coplay.envs.faces.epymarl:epymarl/{name}", **settings)


@pytest.mark.parametrize("env_id", list(filter(is_multi_agent, ids())))
def test_every_multi_agent_id_has_tuple_spaces_and_a_reward_for_each_agent(env_id):
    env = make(env_id.partition("/")[2], max_cycles=3)
    assert isinstance(env.observation_space, spaces.Tuple)
    assert len(env.observation_space) == len(env.action_space) == env.unwrapped.n_agents
    assert env.reset(seed=0)[0] in env.observation_space
    env.action_space.seed(0)
    over = cut_off = False
    while not (over or cut_off):
        observations, rewards, over, cut_off, info = env.step(env.action_space.sample())
        assert observations in env.observation_space
        assert len(rewards) == env.unwrapped.n_agents
        assert info == {"episode_limit": cut_off}


def test_the_rewards_add_up_to_the_teams_and_an_ending_is_no_limit():
    env = make("MatrixGame-v0", game="qtran", max_cycles=1)
    env.reset()
    assert env.step([0, 0])[1:] == ([4, 4], True, False, {"episode_limit": False})


def test_the_ids_own_step_limit_is_flagged():
    env = make("PredatorPrey-v0")
    env.reset(seed=0)
    flags = [env.step([4] * 8)[4]["episode_limit"] for _ in range(200)]
    assert flags == [False] * 199 + [True]


def test_a_missing_action_is_named():
    env = make("Soccer-v0")
    env.reset()
    with pytest.raises(InputError, match="each of the 2 agents"):
        env.step([0])
