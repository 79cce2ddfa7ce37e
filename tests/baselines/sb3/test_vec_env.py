import gymnasium
import numpy as np
import pettingzoo
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize

from coplay.baselines.sb3 import BatchVecEnv, SuperSuitVecEnv
from coplay.envs import InputError

PREY, SOCCER = "coplay/PredatorPrey-v0", "coplay/Soccer-v0"
SMALL = {"size": 3, "n_agents": 2, "n_prey": 2}
both_paths = pytest.mark.parametrize("path", [BatchVecEnv, SuperSuitVecEnv])


def parallel(env_id, **settings):
    return pettingzoo.make("parallel", env_id, **settings)


def first_views(vec_env, seed):
    vec_env.seed(seed)
    return [world.tobytes() for world in vec_env.reset().reshape(4, -1)]


def test_a_world_plays_as_the_parallel_environment_does_through_many_episodes():
    settings = {**SMALL, "max_cycles": 6, "reward": "shares", "action_mask": True}
    env, vec_env = parallel(PREY, **settings), BatchVecEnv(parallel(PREY, **settings), 3)
    expected, _ = env.reset(seed=5)
    vec_env.seed(5)
    seen, endings = vec_env.reset(), set()
    for actions in np.random.default_rng(0).choice([0, 1, 2, 3, 5, 5, 5], (200, 6)):
        for slot, agent in enumerate(env.possible_agents):
            np.testing.assert_equal({key: seen[key][slot] for key in seen}, expected[agent])
        np.testing.assert_equal(vec_env.env_method("action_masks"), list(seen["action_mask"]))
        expected, paid, _, cut_off, _ = env.step(dict(zip(env.agents, actions, strict=False)))
        seen, rewards, dones, infos = vec_env.step(actions)
        assert rewards[:2].tolist() == list(paid.values())
        assert dones[:2].tolist() == [not env.agents] * 2
        if not env.agents:
            np.testing.assert_equal(infos[1]["terminal_observation"], expected["agent_1"])
            assert infos[1]["TimeLimit.truncated"] is cut_off["agent_1"]
            endings.add(cut_off["agent_1"])
            expected, _ = env.reset()
    assert endings == {False, True}


@both_paths
@pytest.mark.parametrize(
    ("env_id", "settings", "bootstrap"),
    [
        (PREY, {**SMALL, "n_agents": 1, "penalty": 0}, 0.5 * 7),
        ("coplay/MatrixGame-v0", {"game": [[0, 0], [0, 0]]}, 0),
    ],
)
def test_ppo_bootstraps_at_a_cut_off_but_not_at_an_ending(path, env_id, settings, bootstrap):
    vec_env = path(parallel(env_id, max_cycles=2, **settings), 2)
    model = sb3.PPO("MlpPolicy", vec_env, n_steps=4, batch_size=4, n_epochs=1, gamma=0.5, seed=0)
    with torch.no_grad():  # no reward is ever paid, and every observation is worth 7
        model.policy.value_net.weight.zero_()
        model.policy.value_net.bias.fill_(7)
    rewards = model.learn(1).rollout_buffer.rewards
    assert rewards.T.tolist() == [[0, bootstrap, 0, bootstrap]] * vec_env.num_envs


@both_paths
def test_dqn_stores_the_last_observation_of_a_cut_off_and_no_ending(path):
    vec_env = path(parallel(SOCCER, max_cycles=1), 8)
    replay = sb3.DQN("MlpPolicy", vec_env, buffer_size=64, seed=0).learn(64).replay_buffer
    assert replay.dones.all()
    assert not replay.sample(100).dones.any()
    assert len(np.unique(replay.next_observations)) > len(np.unique(replay.observations))


@both_paths
def test_one_seed_gives_ppo_the_same_weights_twice(path):
    def weights(seed):
        vec_env = path(parallel(PREY, max_cycles=5, **SMALL), 2)
        model = sb3.PPO("MlpPolicy", vec_env, n_steps=8, batch_size=32, n_epochs=1, seed=seed)
        return model.learn(64).policy.parameters_to_vector()

    np.testing.assert_array_equal(weights(0), weights(0))
    assert (weights(0) != weights(1)).any()


@both_paths
def test_no_two_copies_seeds_or_episodes_are_alike(path):
    vec_env = path(parallel(PREY), 4)
    starts = first_views(vec_env, 0)
    later = [world.tobytes() for world in vec_env.reset().reshape(4, -1)]
    assert len({*starts, *later, *first_views(vec_env, 1)}) == 12
    assert first_views(vec_env, 0) == starts


@both_paths
def test_the_last_info_is_not_overwritten_by_the_next_episode(path):
    vec_env = path(parallel(SOCCER, max_cycles=1), 1)
    vec_env.reset()
    infos = vec_env.step(np.array([1, 4]))[3]
    assert [info["opponent_action"] for info in infos] == [4, 1]


@both_paths
def test_sb3s_wrappers_and_evaluation_work(path):
    vec_env = VecNormalize(VecMonitor(path(parallel(PREY, max_cycles=3), 1)), norm_obs=False)
    model = sb3.PPO("MlpPolicy", vec_env, n_steps=8, seed=0)
    assert evaluate_policy(model, vec_env, 8, return_episode_rewards=True)[1] == [3] * 8
    assert not vec_env.returns.any()
    assert not vec_env.has_attr("nothing")


def test_one_policy_can_tell_the_seats_of_a_game_apart():
    vec_env = BatchVecEnv(parallel(SOCCER, kickoff=0), 2)
    state = parallel(SOCCER, kickoff=0).reset()[0]["player_0"]
    assert vec_env.observation_space.n == 2 * 760
    assert vec_env.reset().tolist() == [state, 760 + state] * 2


def test_an_action_that_an_agent_lacks_is_masked_and_plays_its_first():
    vec_env = BatchVecEnv(parallel("coplay/MatrixGame-v0", game=[[1, 2, 3], [4, 5, 6]]))
    vec_env.reset()
    assert vec_env.action_masks().tolist() == [[True, True, False], [True, True, True]]
    assert vec_env.step(np.array([2, 2]))[1].tolist() == [3, 3]
    with pytest.raises(InputError, match="out of range"):
        vec_env.step(np.array([3, 0]))


def test_it_draws_each_world_once():
    vec_env = BatchVecEnv(SOCCER, 2, render_mode="rgb_array")
    vec_env.reset()
    first, second = vec_env.get_images()
    assert vec_env.render().size == first.size + second.size


def test_a_users_wrapper_is_not_bypassed():
    wrapped = gymnasium.wrappers.TransformReward(gymnasium.make(SOCCER), abs)
    with pytest.raises(InputError, match=r"TransformReward.* is not a plain coplay environment"):
        BatchVecEnv(wrapped)
