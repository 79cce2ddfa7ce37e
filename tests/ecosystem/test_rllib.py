import pytest
import ray
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv, PettingZooEnv
from ray.rllib.utils.pre_checks.env import check_multiagent_environments


@pytest.mark.parametrize(
    ("kind", "wrapper"), [("parallel", ParallelPettingZooEnv), ("aec", PettingZooEnv)]
)
def test_rllibs_check_passes_and_its_writes_do_not_reach_later_episodes(make, kind, wrapper):
    env = wrapper(make(kind))
    check_multiagent_environments(env)
    for _ in range(2):
        observations, _ = env.reset()
        ended = False
        while not ended:
            assert all(seen in env.get_observation_space(a) for a, seen in observations.items())
            actions = {agent: env.get_action_space(agent).sample() for agent in observations}
            observations, rewards, terminated, truncated, _ = env.step(actions)
            ended = terminated["__all__"] or truncated["__all__"]
        assert terminated["__all__"] != truncated["__all__"]
        assert set(rewards) == set(env.possible_agents)
    assert not ray.is_initialized()
