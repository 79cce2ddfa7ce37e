"""Tianshou has no environment check beyond its wrapper's assertions, so its collector plays."""

import numpy as np
from tianshou.algorithm.multiagent.marl import MultiAgentOffPolicyAlgorithm
from tianshou.algorithm.random import MARLRandomDiscreteMaskedOffPolicyAlgorithm as Random
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv, PettingZooEnv


def test_tianshou_collects_whole_episodes_of_legal_actions(make):
    env = PettingZooEnv(make("aec"))
    players = [Random(action_space=env.action_space) for _ in env.agents]
    algorithm = MultiAgentOffPolicyAlgorithm(algorithms=players, env=env)
    envs = DummyVectorEnv([lambda: PettingZooEnv(make("aec"))] * 2)
    replay = VectorReplayBuffer(1000, 2)
    stats = Collector(algorithm, envs, replay).collect(n_episode=4, reset_before_collect=True)
    assert stats.returns.shape == (4, len(env.agents))
    assert (stats.lens % len(env.agents) == 0).all()
    steps, _ = replay.sample(0)
    assert steps.obs.mask[np.arange(len(steps)), steps.act].all()
    assert steps.done.sum() == 4
