"""One stage of a Dec-POMDP as a team's Bayesian game (Oliehoek et al. 2008), by branch and bound.

An agent's type stands for its histories. A rule gives an action to every type of every agent, and
is worth the sum over joint types of the payoffs of the joint actions that it picks.
"""

import functools
import math

import numpy as np

from coplay.envs.compiling import Array, inline, kernel

OPEN = -1
FOUND, EXHAUSTED, PAUSED = range(3)


class StageGame:
    """`payoffs` is [joint type, joint action], already weighted by `masses` [type of each...]."""

    def __init__(self, payoffs: Array, masses: Array, action_counts: tuple[int, ...]) -> None:
        self.action_counts = action_counts
        self.slots, self.owners, responder, strides = _layout(masses.shape, action_counts)
        # Deciding likely types first prunes soonest. The responder comes last, because the bound
        # is exact by then: its best response needs no search.
        slot_masses = np.bincount(self.slots.ravel(), masses.repeat(masses.ndim))
        order = np.lexsort((-slot_masses, self.owners == responder))
        self.rule = np.full(len(order), OPEN)
        """[slot]: the action of each type of agent 0, then those of agent 1, and so on."""
        counts = np.array(action_counts)
        self._progress = np.zeros(2, np.int64)
        self._arguments = (
            (_with_open_actions(payoffs, action_counts, responder), self.slots, counts, strides),
            (responder, np.empty((masses.shape[responder], action_counts[responder]))),
            (self.owners, order, self.rule, np.empty((len(order), max(action_counts)))),
            self._progress,
        )
        self.bound_cost = len(payoffs) * (action_counts[responder] + masses.ndim) + 20
        """The arithmetic that one bound takes."""

    def next_rule(self, floor: float, max_bounds: int) -> tuple[int, int]:
        """Move `rule` on to another that is worth more than `floor`, which must never fall.

        Returns FOUND, EXHAUSTED or PAUSED, and the number of bounds computed.
        """
        return _next_rule(*self._arguments, floor, max_bounds), int(self._progress[1])

    def joint_actions(self) -> Array:
        """[joint type]: what `rule` plays."""
        return np.asarray(np.ravel_multi_index(tuple(self.rule[self.slots.T]), self.action_counts))

    def actions(self) -> list[Array]:
        """For each agent, `rule` as actions [type]."""
        return [self.rule[self.owners == agent] for agent in range(len(self.action_counts))]


@functools.lru_cache(256)
def _layout(
    type_counts: tuple[int, ...], action_counts: tuple[int, ...]
) -> tuple[Array, Array, int, Array]:
    """Slots [joint type, agent], owners [slot], the agent with the most rules, and the strides of
    `_with_open_actions`."""
    agents = np.arange(len(type_counts))
    types = np.indices(type_counts).reshape(len(agents), -1).T
    slots = np.ascontiguousarray(types + np.cumsum(type_counts) - type_counts)
    responder = int(np.argmax(type_counts * np.log(action_counts)))
    widths = (action_counts + (agents != responder)).tolist()
    strides = np.array([math.prod(widths[agent + 1 :]) for agent in agents])
    return slots, agents.repeat(type_counts), responder, strides


def _with_open_actions(payoffs: Array, action_counts: tuple[int, ...], responder: int) -> Array:
    """Give all but the responder one more action, "undecided", which pays the best of the rest."""
    table = payoffs.reshape(-1, *action_counts)
    for axis in range(1, table.ndim):
        if axis != 1 + responder:
            table = np.concatenate([table, table.max(axis, keepdims=True)], axis)
    return np.ascontiguousarray(table.reshape(len(table), -1))


Game = tuple[Array, Array, Array, Array]
Response = tuple[int, Array]


@inline
def _upper_bound(game: Game, response: Response, rule: Array) -> float:
    """The value of `rule` if its open types, except the responder's, could see the joint type."""
    table, slots, counts, strides = game
    responder, scores = response
    first = slots[0, responder]
    for own in range(scores.shape[0]):
        for action in range(scores.shape[1]):
            scores[own, action] = 0.0
    for joint in range(len(table)):
        column = 0
        for agent in range(len(counts)):
            if agent != responder:
                action = rule[slots[joint, agent]]
                column += strides[agent] * (counts[agent] if action == OPEN else action)
        own = slots[joint, responder] - first
        for action in range(scores.shape[1]):
            scores[own, action] += table[joint, column + strides[responder] * action]
    total = 0.0
    for own in range(scores.shape[0]):
        action = rule[first + own]
        total += scores[own, _best(scores[own], scores.shape[1]) if action == OPEN else action]
    return total


@inline
def _best(values: Array, count: int) -> int:
    best = 0
    for index in range(1, count):
        if values[index] > values[best]:
            best = index
    return best


@kernel
def _next_rule(
    game: Game,
    response: Response,
    tree: tuple[Array, Array, Array, Array],
    progress: Array,
    floor: float,
    max_bounds: int,
) -> int:
    """Depth-first search that resumes from `progress`: its depth, and then the bounds computed.

    `bounds[depth, action]` is −∞ once that branch has been taken.
    """
    owners, order, rule, bounds = tree
    depth, progress[1] = progress[0], 0
    while depth >= 0:
        progress[0] = depth
        if progress[1] > max_bounds:
            return PAUSED
        slot = order[depth]
        count = game[2][owners[slot]]
        if rule[slot] == OPEN:
            for action in range(count):
                rule[slot] = action
                bounds[depth, action] = _upper_bound(game, response, rule)
            progress[1] += count
        action = _best(bounds[depth], count)
        if bounds[depth, action] <= floor:
            rule[slot] = OPEN
            depth -= 1
            continue
        rule[slot], bounds[depth, action] = action, -np.inf
        if depth == len(order) - 1:
            return FOUND
        depth += 1
    return EXHAUSTED
