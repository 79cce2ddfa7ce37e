import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from coplay.agents import MinimaxQ, QLearning, solvers
from coplay.agents.tabular.schedule import Schedule, encode, scheduled
from coplay.envs import InputError
from coplay.envs.formats import from_toy_text


class Constant(gymnasium.Env):
    observation_space, action_space = spaces.Discrete(1, start=5), spaces.Discrete(2, start=-1)

    def reset(self, *, seed=None, options=None):
        return 5, {}

    def step(self, action):
        return 5, {-1: 2.0, 0: 1.0}[action], False, False, {}


def test_it_converges_to_the_solvers_q_on_navigation():
    env = gymnasium.make("coplay/Navigation-v0")
    rate = {"start": 1, "power": 0.7}
    agent = QLearning(env, seed=0, epsilon=1, learning_rate=rate).learn(30_000_000)
    exact = solvers.solve_discounted(env.unwrapped.model, 0.95)
    assert np.abs(agent.q - exact.q).max() < 0.03
    assert (
        solvers.evaluate_policies(env.unwrapped.model, [agent.policy], 0.95)[0] > exact.value - 0.01
    )


@pytest.mark.parametrize(
    ("env_id", "steps"),
    [("FrozenLake-v1", 150_000), ("CliffWalking-v1", 40_000), ("Taxi-v4", 250_000)],
)
def test_it_solves_gymnasiums_toy_text(env_id, steps):
    env = gymnasium.make(env_id)
    agent, model = QLearning(env, seed=0).learn(steps), from_toy_text(env)
    achieved = model.start @ solvers.evaluate_policies(model, [agent.policy], 0.99)
    assert achieved == pytest.approx(solvers.solve_discounted(model, 0.99).value, rel=0.05)


def test_it_bootstraps_through_a_cut_off_in_both_loops():
    outside = gymnasium.wrappers.TimeLimit(Constant(), 3)
    ours = gymnasium.make("coplay/RepeatedGame-v0", game=[[2], [1]], max_episode_steps=3)
    for env in outside, ours:
        agent = QLearning(env, seed=0, discount=0.9, learning_rate=0.5).learn(3000)
        assert agent.q[0] == pytest.approx([2 / (1 - 0.9), 19])
    assert QLearning(outside, seed=0).learn(50).predict(5) == -1


def test_boltzmann_exploration_with_no_discount():
    env = gymnasium.make("coplay/RepeatedGame-v0", game=[[2], [1]])
    agent = QLearning(env, seed=0, discount=0, temperature=2).learn(100_000)
    assert agent.q.tolist() == [[2, 1]]
    assert agent.metrics()["average_reward"] == pytest.approx(1 + 1 / (1 + np.exp(-0.5)), abs=0.005)


def test_schedules():
    cooling = encode(Schedule(start=75, end=0.5, factor=0.9))
    assert scheduled(cooling, 2, 1) == pytest.approx(0.9 * (0.9 * 75 + 0.05) + 0.05)
    line = encode(Schedule(start=1, end=0.2, steps=8))
    assert [scheduled(line, step, 1) for step in (0, 2, 99)] == pytest.approx([1, 0.8, 0.2])
    assert scheduled(encode(Schedule(start=1, power=1)), 99, 4) == pytest.approx(0.25)
    with pytest.raises(InputError, match="between 0 and 1"):
        QLearning("coplay/Navigation-v0", epsilon={"start": 2, "steps": 5})
    with pytest.raises(InputError, match="exactly one of"):
        QLearning("coplay/Navigation-v0", learning_rate={"start": 1})


def test_it_takes_tuples_and_joint_actions_and_refuses_boxes():
    blackjack = QLearning(gymnasium.make("Blackjack-v1"), seed=0).learn(20_000)
    assert [blackjack.predict((total, 10, 0)) for total in (10, 20)] == [1, 0]
    team = QLearning("coplay/TwoStep-v0", seed=0).learn(2000)
    assert team.evaluate(3).tolist() == [8, 8, 8]
    with pytest.raises(InputError, match="discrete observations, not a Box"):
        QLearning(gymnasium.make("CartPole-v1"))


def test_minimax_q_finds_the_mixed_strategy_and_the_value_of_either_side():
    env = gymnasium.make("coplay/RepeatedGame-v0", game=[[3, -1], [-2, 1]])
    for player, policy, value in (0, [3 / 7, 4 / 7], 2 / 7), (1, [2 / 7, 5 / 7], -2 / 7):
        agent = MinimaxQ(env, seed=0, discount=0.5, player=player).learn(20_000)
        assert agent.policy[0] == pytest.approx(policy)
        assert agent.policy[0] @ agent.q[0] == pytest.approx([value, value])
    assert np.mean([agent.predict(0) for _ in range(2000)]) == pytest.approx(5 / 7, abs=0.04)


def test_in_soccer_minimax_q_is_far_less_exploitable_than_q_learning():
    env = gymnasium.make("coplay/Soccer-v0")
    safe, greedy = (kind(env, seed=0).learn(3_000_000) for kind in (MinimaxQ, QLearning))
    gaps = [solvers.exploitability(env.unwrapped.model, a.policy, 0.9) for a in (safe, greedy)]
    assert gaps[0] < 0.15 < 0.3 < gaps[1]
    assert min(safe.evaluate(500).mean(), greedy.evaluate(500).mean()) > 0.9
