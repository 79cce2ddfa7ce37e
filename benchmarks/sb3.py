"""World steps a second as an SB3 `VecEnv` with 8 agents, against SuperSuit's recipe."""

import numpy as np
import pettingzoo
import supersuit
from gymnasium import spaces
from timing import pin, report, seconds

from coplay.baselines.sb3 import BatchVecEnv, SuperSuitVecEnv

PREY = "coplay/PredatorPrey-v0"
STEPS = 400  # two whole episodes, so resets and final observations are included


class Idle(pettingzoo.ParallelEnv):
    """A world of PredatorPrey's shapes that does nothing, so that SuperSuit alone is timed."""

    def __init__(self):
        self.metadata, self.render_mode = {}, None
        self.agents = self.possible_agents = [f"agent_{index}" for index in range(8)]
        self.spaces = spaces.Box(0, 1, (5, 5, 2), np.uint8), spaces.Discrete(6)
        self.views = dict.fromkeys(self.agents, np.zeros((5, 5, 2), np.uint8))
        self.zeros, self.no = dict.fromkeys(self.agents, 0.0), dict.fromkeys(self.agents, False)

    def observation_space(self, agent):
        return self.spaces[0]

    def action_space(self, agent):
        return self.spaces[1]

    def reset(self, seed=None, options=None):
        return self.views, {}

    def step(self, actions):
        return self.views, self.zeros, self.no, self.no, {}


def rate(vec_env):
    actions = np.random.default_rng(0).integers(6, size=(STEPS, vec_env.num_envs))
    vec_env.reset()

    def play():
        for row in actions:
            vec_env.step(row)

    return STEPS * vec_env.num_envs / 8 / seconds(play, 3)


if __name__ == "__main__":
    pin()
    idle = supersuit.pettingzoo_env_to_vec_env_v1(Idle())
    peer = rate(supersuit.concat_vec_envs_v1(idle, 32, base_class="stable_baselines3"))
    report("SuperSuit around a world that does nothing, 32 worlds", peer, "world steps/s")
    through = rate(SuperSuitVecEnv(pettingzoo.make("parallel", PREY), 32))
    report("SuperSuitVecEnv, PredatorPrey, 32 worlds", through, "world steps/s")
    for worlds in 1, 32, 1024:
        ours = rate(BatchVecEnv(PREY, worlds))
        name = f"BatchVecEnv, PredatorPrey, {worlds} worlds ({ours / peer:.0f} × the first)"
        report(name, ours, "world steps/s")
