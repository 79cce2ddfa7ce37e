"""PredatorPrey against a naive reference that shares no code with the engine."""

import functools
import itertools
from collections import Counter
from pathlib import Path

import gymnasium
import numpy as np
import pettingzoo
import pytest
from scipy.stats import chisquare

import coplay.envs
from coplay.envs.contract import check
from coplay.envs.grid.predator_prey import PredatorPrey
from coplay.envs.grid.task import GridTask

ID = "coplay/PredatorPrey-v0"
STEPS = [(0, 1), (1, 0), (0, -1), (-1, 0)]
STAY, CATCH = 4, 5


def places(batch, index=0):
    """(row, column) or None for each agent, then each prey."""
    grid = batch.params
    return tuple(
        None if cell < 0 else (cell // grid.width - grid.margin, cell % grid.width - grid.margin)
        for cell in batch.worlds.position[index].tolist()
    )


def around(place):
    return [(place[0] + down, place[1] + right) for down, right in STEPS]


def on_map(place, shape):
    return 0 <= place[0] < shape[0] and 0 <= place[1] < shape[1]


def moved(pieces, piece, place):
    return (*pieces[:piece], place, *pieces[piece + 1 :])


@functools.cache
def outcomes(pieces, actions, shape, penalty):
    """The exact distribution of (pieces, shares) after a step, over every order of play."""
    n = len(actions)
    after_moves, result = Counter(), Counter()
    orders = list(itertools.permutations(range(n)))
    for order in orders:
        now = pieces
        for agent in order:
            if now[agent] and actions[agent] < STAY:
                target = around(now[agent])[actions[agent]]
                if on_map(target, shape) and target not in now:
                    now = moved(now, agent, target)
        after_moves[now] += 1 / len(orders)

    def handle(now, shares, left, chance):
        if not left:
            result[now, tuple(round(share, 9) for share in shares)] += chance
        for prey in left:
            rest, each = [p for p in left if p != prey], chance / len(left)
            catchers = [a for a in range(n) if actions[a] == CATCH and now[a] in around(now[prey])]
            reward = 10 / len(catchers) if len(catchers) > 1 else penalty
            paid = [share + reward * (agent in catchers) for agent, share in enumerate(shares)]
            if len(catchers) > 1:
                gone = tuple(None if p in (prey, *catchers) else at for p, at in enumerate(now))
                handle(gone, paid, rest, each)
                continue
            free = [at for at in around(now[prey]) if on_map(at, shape) and at not in now]
            for place in free or [now[prey]]:
                handle(moved(now, prey, place), paid, rest, each / max(len(free), 1))

    for now, chance in after_moves.items():
        handle(now, [0] * n, [p for p in range(n, len(now)) if now[p]], chance)
    return result


def view(pieces, n, agent, reach, side):
    seen = np.zeros((side, side, 2), np.uint8)
    for piece, place in enumerate(pieces):
        if place and pieces[agent]:
            offset = np.subtract(place, pieces[agent])
            if np.abs(offset).max() <= reach:
                seen[(*(offset + side // 2), int(piece >= n))] = 1
    return seen


def mask(pieces, n, agent, shape):
    if not pieces[agent]:
        return [0, 0, 0, 0, 1, 0]
    near = around(pieces[agent])
    return [*(on_map(at, shape) for at in near), 1, any(at in pieces[n:] for at in near)]


@pytest.mark.parametrize(
    ("shape", "ranges"), [((3, 4), (2, 2, 2, 2)), ((5, 2), (0, 1, 3, 5)), ((1, 9), (4, 4, 1, 4))]
)
def test_every_step_is_one_that_the_reference_allows(shape, ranges):
    settings = {"size": shape, "n_agents": 4, "n_prey": 3, "view_range": ranges, "penalty": -3}
    settings["max_episode_steps"] = 12
    batch = coplay.envs.make_batch(ID, autoreset_mode="Disabled", reward="shares", **settings)
    rng, catches = np.random.default_rng(0), 0
    batch.reset(seed=0)
    for _ in range(300):
        before, actions = places(batch), rng.choice(6, 4, p=[0.12] * 5 + [0.4])
        observations, rewards, terminated, truncated = batch.step([actions])
        now = places(batch)
        assert (now, tuple(rewards[0].round(9))) in outcomes(before, tuple(actions), shape, -3)
        assert terminated[0] == (not any(now[:4]) or not any(now[4:]))
        assert sum(batch.group_rewards()[0].values()) == pytest.approx(rewards.sum())
        assert batch.active()[0].tolist() == [place is not None for place in now[:4]]
        assert {tuple(at) for at in np.argwhere(batch.state()[0, ..., 1])} == set(now[4:]) - {None}
        indices, offsets = (array[0] for array in batch.neighbours())
        for agent, reach in enumerate(ranges):
            expected = view(now, 4, agent, reach, 2 * max(ranges) + 1)
            np.testing.assert_array_equal(observations[0, agent], expected)
            assert batch.action_masks()[0, agent].tolist() == mask(now, 4, agent, shape)
            others = indices[agent][indices[agent] >= 0]
            assert len(set(others) - {agent}) == max(int(expected[..., 0].sum()) - 1, 0)
            for other, offset in zip(others, offsets[agent], strict=False):
                assert tuple(now[agent] + offset) == now[other]
        catches += (rewards > 0).any()
        if terminated[0] or truncated[0]:
            batch.reset()
    assert catches >= 5


@pytest.mark.parametrize("seed", range(6))
def test_outcomes_are_as_likely_as_the_reference_says(seed):
    """This includes that no agent wins a contested cell because of its index."""
    count = 4000
    batch = coplay.envs.make_batch(
        ID, count, autoreset_mode="Disabled", size=3, n_agents=4, n_prey=2, reward="shares"
    )
    batch.reset(seed=seed)
    for array in batch.worlds:
        array[:] = array[0]
    before, actions = places(batch), np.random.default_rng(seed).choice([0, 1, 2, 3, 5, 5], 4)
    rewards = batch.step(np.tile(actions, (count, 1)))[1].round(9)
    seen = Counter((places(batch, index), tuple(rewards[index])) for index in range(count))
    expected = outcomes(before, tuple(actions), (3, 3), -2)
    assert set(seen) <= set(expected)
    if len(expected) > 1:
        counts = [seen[outcome] for outcome in expected]
        assert chisquare(counts, [count * p for p in expected.values()]).pvalue > 1e-3


def test_two_agents_win_a_contested_cell_equally_often():
    batch = coplay.envs.make_batch(ID, 40_000, size=(1, 4), n_agents=2, n_prey=1)
    batch.reset(seed=0)
    before = batch.worlds.position.copy()
    gap = before[:, 1] - before[:, 0]
    batch.step(np.where(gap[:, None] > 0, [0, 2], [2, 0]))
    contested = (abs(gap) == 2) & (before[:, 2] != before[:, :2].mean(axis=1))
    first_won = batch.worlds.position[contested, 0] != before[contested, 0]
    assert first_won.mean() == pytest.approx(0.5, abs=0.02)


def test_every_placement_is_equally_likely_even_on_a_full_map():
    for n_prey in 1, 2:
        batch = coplay.envs.make_batch(ID, 12_000, size=2, n_agents=2, n_prey=n_prey)
        batch.reset(seed=0)
        counts = np.unique(batch.worlds.position, axis=0, return_counts=True)[1]
        assert len(counts) == 24
        assert chisquare(counts).pvalue > 1e-3


@pytest.mark.parametrize(("env_id", "n_actions"), [(ID, 6), ("coplay/Lift-v0", 9)])
def test_shares_sum_to_the_team_reward(env_id, n_actions):
    team, shares = (
        coplay.envs.make_batch(env_id, 64, size=7, n_agents=8, reward=r) for r in ("team", "shares")
    )
    team.reset(seed=1), shares.reset(seed=1)
    seen = set()
    for actions in np.random.default_rng(1).integers(n_actions, size=(150, 64, 8)):
        whole, parts = team.step(actions)[1], shares.step(actions)[1]
        np.testing.assert_allclose(whole, np.tile(parts.sum(axis=1, keepdims=True), 8), atol=1e-12)
        seen.update(np.sign(whole[:, 0]))
    assert seen == {-1, 0, 1}


def test_the_last_steps_group_rewards_survive_auto_reset():
    batch = coplay.envs.make_batch(ID, 50, size=(1, 3), n_agents=2, n_prey=1)
    batch.reset(seed=0)
    terminated = batch.step(np.full((50, 2), CATCH))[2]
    assert terminated.any()
    assert [paid == {(0, 1): 10.0} for paid in batch.group_rewards()] == terminated.tolist()


def test_neighbours_take_memory_by_the_view_and_not_by_the_team():
    batch = coplay.envs.make_batch(ID, size=200, n_agents=3200, n_prey=3200)
    batch.reset(seed=0)
    assert batch.neighbours()[0].shape == (1, 3200, 24)


def test_the_task_written_outside_the_package_keeps_the_contract(monkeypatch):
    path = Path(__file__).parents[3] / "examples" / "berries.py"
    assert len(path.read_text().splitlines()) < 100
    monkeypatch.syspath_prepend(path.parent)
    try:
        import berries  # noqa: F401

        assert [r for r in check("example/Berries-v0") if r.status in ("fail", "warn")] == []
    finally:
        for registry in gymnasium.registry, pettingzoo.aec_registry, pettingzoo.parallel_registry:
            registry.pop("example/Berries-v0", None)


def test_the_usual_slips_in_a_new_task_are_named():
    def unmarked(grid, world, rng, actions, rewards):
        return False

    class Unmarked(PredatorPrey):
        rules = PredatorPrey.rules._replace(step=unmarked)

    class Actionless(GridTask):
        n_items = property(lambda self: 1)

    with pytest.raises(coplay.envs.InputError, match="unmarked must be marked @jitable"):
        coplay.envs.Batch(Unmarked())
    with pytest.raises(coplay.envs.InputError, match="n_actions"):
        Actionless()
