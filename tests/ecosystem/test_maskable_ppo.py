import numpy as np
from sb3_contrib import MaskablePPO

from coplay.baselines.sb3 import BatchVecEnv


def test_maskable_ppo_plays_only_legal_actions(make):
    vec_env = BatchVecEnv(make("parallel"), 2)
    step, legal = vec_env.step_async, []

    def checked(actions):
        legal.append(vec_env.batch.action_masks().reshape(len(actions), -1)[:, actions].diagonal())
        step(actions)

    vec_env.step_async = checked
    policy = "MultiInputPolicy" if vec_env.batch.task.action_mask else "MlpPolicy"
    MaskablePPO(policy, vec_env, n_steps=16, batch_size=32, n_epochs=1, seed=0).learn(1)
    assert len(legal) == 16
    assert np.all(legal)
