"""The compiled rules that play any `TabularModel`."""

from typing import NamedTuple

from coplay.envs.compiling import Array, inline
from coplay.envs.randomness import choose, uniform
from coplay.envs.task import Rules

ALL_SEATS = -1
STATE, STEPS, OVER = range(3)


class Table(NamedTuple):
    action_counts: Array
    start_states: Array
    start_cumulative: Array
    offsets: Array
    probabilities: Array
    successors: Array
    rewards: Array
    ends: Array
    observations: Array
    """[outcome, player], or empty if all see the state."""
    observation_counts: Array
    """[player]: also what each one sees before the first step."""
    reward_scale: float
    horizon: int
    """The episode ends after this many steps, if it is not 0."""
    seat: int
    """The only player whose action is given, or ALL_SEATS."""
    opponent: Array
    """[state, action]: the policy of the other of two players, if `seat` is one of them."""


class World(NamedTuple):
    status: Array
    """The state, the steps played, and whether the episode is over."""
    seen: Array
    """[player]"""
    actions: Array
    """[player]: the last ones, or −1."""


@inline
def reset(table: Table, world: World, rng: Array) -> None:
    draw = uniform(rng)
    low, high = 0, len(table.start_states) - 1
    while low < high:
        middle = (low + high) // 2
        if table.start_cumulative[middle] <= draw:
            low = middle + 1
        else:
            high = middle
    state = table.start_states[low]
    world.status[STATE], world.status[STEPS], world.status[OVER] = state, 0, 0
    for player in range(len(world.seen)):
        world.seen[player] = table.observation_counts[player] if len(table.observations) else state
        world.actions[player] = -1


@inline
def step(table: Table, world: World, rng: Array, actions: Array, rewards: Array) -> bool:
    entry = state = world.status[STATE]
    for player in range(len(world.actions)):
        if table.seat == ALL_SEATS:
            world.actions[player] = actions[player]
        elif table.seat == player:
            world.actions[player] = actions[0]
        else:
            world.actions[player] = choose(rng, table.opponent[state])
        entry = entry * table.action_counts[player] + world.actions[player]
    first = table.offsets[entry]
    outcome = first + choose(rng, table.probabilities[first : table.offsets[entry + 1]])
    state = world.status[STATE] = table.successors[outcome]
    for player in range(len(world.seen)):
        world.seen[player] = (
            table.observations[outcome, player] if len(table.observations) else state
        )
    for agent in range(len(rewards)):
        rewards[agent] = table.reward_scale * table.rewards[outcome, max(agent, table.seat)]
    world.status[STEPS] += 1
    world.status[OVER] = table.ends[outcome] or world.status[STEPS] == table.horizon
    return bool(world.status[OVER])


@inline
def observe(table: Table, world: World, observations: Array) -> None:
    for agent in range(len(observations)):
        observations[agent, 0] = world.seen[max(agent, table.seat)]


RULES = Rules(reset, step, observe)
