"""A grid task written outside the package, which runs at compiled speed through every API.

An agent can pick a bush beside it alone, but a pair that picks together earns more each.

    python examples/berries.py
    coplay train example/Berries-v0 vdn --import examples/berries.py
"""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from pydantic import Field

import coplay.envs
from coplay.envs.compiling import Array, jitable
from coplay.envs.grid import engine
from coplay.envs.grid.task import GridTask
from coplay.envs.task import Rules

PICK = 5  # actions 0 to 4 are the engine's: right, down, left, up, stay


@jitable
def step(
    grid: engine.Grid, world: engine.World, rng: Array, actions: Array, rewards: Array
) -> bool:
    engine.move_agents(grid, world, rng, actions)
    for bush in range(grid.n_agents, len(world.position)):
        if world.position[bush] != engine.REMOVED:
            count = engine.gather(grid, world, bush, (PICK, PICK, PICK, PICK))
            if count > 0:
                reward = 1.0 if count == 1 else grid.constants[0]
                engine.pay(world, world.position[bush], world.members[:count], reward)
                engine.remove(grid, world, bush)
    return engine.settle(grid, world, rewards)


@jitable
def legal(grid: engine.Grid, world: engine.World, masks: Array) -> None:
    for agent in range(grid.n_agents):
        if engine.legal_moves(grid, world, agent, masks[agent]):
            for direction in range(4):
                masks[agent, PICK] |= engine.holds_item(grid, world, agent, direction)


class Berries(GridTask):
    """Pick bushes alone for 1, or together for more."""

    rules: ClassVar[Rules] = Rules(engine.reset, step, engine.observe, legal)
    n_actions: ClassVar[int] = 6
    item_name: ClassVar[str] = "bushes"

    n_bushes: int = Field(6, ge=1, description="The number of bushes.")
    together: float = Field(4.0, ge=1, description="The reward of a bush picked by several.")

    @property
    def n_items(self) -> int:
        return self.n_bushes

    def constants(self) -> Sequence[float]:
        return (self.together,)

    def best_return(self) -> float:
        return self.n_bushes * (self.together if self.n_agents > 1 else 1.0)


coplay.envs.register("example/Berries-v0", Berries, max_episode_steps=100, multi_agent=True)

if __name__ == "__main__":
    batch = coplay.envs.make_batch("example/Berries-v0", num_envs=1024)
    batch.reset(seed=0)
    actions = np.random.default_rng(0).integers(6, size=(100, 1024, 8))
    total = sum(batch.step(joint)[1][:, 0].mean() for joint in actions)
    print(f"random play earns {total:.1f} in 100 steps")
