import numpy as np
import pytest
from scipy.sparse import csgraph

import coplay.envs

ID = "coplay/Lift-v0"
STEPS = [(0, 1), (1, 0), (0, -1), (-1, 0)]
STAY, LIFT = 4, 5


def share_from_view(view, action, others, penalty):
    """An agent's share from nothing but its view and its neighbours' actions, by their offsets."""
    if action < LIFT:
        return 0
    centre, toward = len(view) // 2, STEPS[action - LIFT]
    weight = int(view[centre + toward[0], centre + toward[1], 1])
    if not weight:
        return 0
    strengths = []
    for direction, (down, right) in enumerate(STEPS):
        offset = toward[0] - down, toward[1] - right
        if {**others, (0, 0): action}.get(offset) == LIFT + direction:
            strengths.append(int(view[centre + offset[0], centre + offset[1], 0]))
    return weight**2 / len(strengths) if sum(strengths) >= weight else penalty


def test_a_share_follows_from_the_view_alone():
    strengths = (1, 1, 2, 1, 1, 3, 1, 1, 1, 1, 1, 1)
    settings = {"size": (5, 7), "n_agents": 12, "strengths": strengths, "penalty": -0.25}
    batch = coplay.envs.make_batch(ID, 8, reward="shares", weights=(1, 2, 3, 4, 4), **settings)
    views, rng, seen = batch.reset(seed=0), np.random.default_rng(0), set()
    for _ in range(120):
        eagerness = batch.action_masks() * np.array([1] * 5 + [20] * 4) + 0.2
        actions = (rng.gumbel(size=eagerness.shape) + np.log(eagerness)).argmax(axis=-1)
        indices, offsets = batch.neighbours()
        after, shares, *_ = batch.step(actions)
        for at in np.ndindex(8, 12):
            near = zip(offsets[at].tolist(), indices[at], strict=True)
            others = {tuple(offset): actions[at[0], j] for offset, j in near if j >= 0}
            assert shares[at] == pytest.approx(
                share_from_view(views[at], actions[at], others, -0.25)
            )
        seen.update(len(g) for paid in batch.group_rewards() for g, r in paid.items() if r > 0)
        views = after
    assert seen == {1, 2, 3, 4}


def herd(batch):
    """Actions that take the four strongest agents to the first crate's sides, and lift it."""
    grid, world = batch.params, batch.world(0)
    crate = next(cell for cell in world.position[grid.n_agents :] if cell >= 0)
    sides = crate - grid.steps[:4]
    here = world.position[: grid.n_agents].tolist()
    if set(sides) <= set(here):
        return [LIFT + sides.tolist().index(cell) for cell in here]
    walkable = np.zeros((len(world.cells),) * 2)
    for cell in np.flatnonzero(world.cells != -2):
        for step in grid.steps[:4]:
            walkable[cell, cell + step] = world.cells[cell + step] == -1
    distance = csgraph.shortest_path(walkable)[:, [s for s in sides if s not in here]].min(axis=1)
    ways = [
        np.where(walkable[c, c + grid.steps[:4]], distance[c + grid.steps[:4]], 99) for c in here
    ]
    return [STAY if c in sides else way.argmin() for c, way in zip(here, ways, strict=True)]


def test_the_best_return_can_be_reached():
    batch = coplay.envs.make_batch(ID, size=7, n_agents=4)
    batch.reset(seed=0)
    total, terminated = 0, [False]
    for _ in range(100):
        if not terminated[0]:
            _, rewards, terminated, _ = batch.step([herd(batch)])
            total += rewards[0, 0]
    assert total == batch.task.best_return() == 1 + 4 + 9 + 16


def test_crates_too_heavy_for_the_team_do_not_count():
    task = coplay.envs.make_task(ID, n_agents=2, strengths=(1, 2), weights=(1, 3, 4))
    assert task.best_return() == 1 + 9
