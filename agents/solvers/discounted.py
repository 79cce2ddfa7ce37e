"""The discounted optimum: modified policy iteration for MDPs, Shapley iteration for games."""

import numpy as np

from coplay.agents.solvers.bellman import (
    Dynamics,
    Lookahead,
    Packed,
    Solution,
    check_discount,
    q_value,
    require_fixed_sum,
)
from coplay.envs.compiling import Array, kernel
from coplay.envs.errors import InputError
from coplay.envs.tabular.model import TabularModel

_ROUNDING = {1: 1e-14, 2: 4e-13}
"""The relative noise of one backup, by the number of players."""

_MOST_SWEEPS = 200
"""Of one policy's evaluation."""

_MOST_ROUNDS, _MOST_WORK = 30_000, 10**10
"""The iteration gives up after both so many improvements, in which any model settles up to
γ = 0.999, and so many outcomes visited, which takes about a minute."""


def solve_discounted(model: TabularModel, discount: float, tolerance: float = 1e-9) -> Solution:
    """Values within `tolerance` of the optimum, or as near as rounding allows. For
    rewards below 10⁻³, the tolerance shrinks with them.

    Where episodes never end, the bounds of MacQueen and Porteus stop the iteration as soon as the
    states' values move together. Where they do end, that gains nothing, and updating in place
    (Gauss-Seidel) is quicker.
    """
    require_fixed_sum(model, "the solver")
    discount = check_discount(discount, None)
    if not tolerance > 0:
        raise InputError(f"the tolerance must be positive, not {tolerance}")
    lookahead = Lookahead(model)
    tolerance *= min(1.0, 1e3 * np.abs(lookahead.table.rewards).max())
    noise = min(_ROUNDING[model.n_players], 1e-3 * (1 - discount))
    in_place = bool(model.ends.any())
    reach = discount / (1 - discount)
    # In place, policy iteration is sure to converge only from below.
    lowest = min(lookahead.table.rewards.min(), 0.0) / (1 - discount)
    values = np.full(model.n_states, lowest if in_place and model.n_players == 1 else 0.0)
    follower = _Follower(lookahead, model) if model.n_players == 1 else None
    for _ in range(max(_MOST_ROUNDS, _MOST_WORK // (len(model.probabilities) + 1000))):
        change = values.copy()
        lookahead.improve(values if in_place else change, discount, values)
        np.subtract(values, change, out=change)
        low, high = change.min(), change.max()
        if in_place:
            high = max(high, -low)
            low = -high
        rounding = noise * max(values.max(), -values.min())
        if reach * (high - low) <= 2 * tolerance or high - low <= rounding:
            break
        if follower is not None:
            enough = max((high - low) / 12, tolerance / reach)
            follower.evaluate(values, values if in_place else change, discount, enough)
    else:
        raise InputError(
            f"at a discount of {discount} this model's values settle too slowly; lower it, or "
            "solve for a horizon or the long-run average"
        )
    shift = reach * (low + high) / 2
    lookahead.q += shift
    return lookahead.solution(values + shift)


class _Follower:
    """The chain of an MDP's greedy policy, with its rows packed to stay in the cache."""

    def __init__(self, lookahead: Lookahead, model: TabularModel) -> None:
        states, sizes = model.n_states, np.diff(model.offsets)
        room = np.diff(model.offsets[:: model.n_joint]).clip(max=sizes.max()).sum()
        rows = np.zeros(states + 1, np.uint64), np.empty(room, np.uint32), np.empty(room)
        self._chain = *rows, np.empty(states)
        self._lookahead, self._held = lookahead, np.full(states, -1)

    def evaluate(self, values: Array, spare: Array, discount: float, enough: float) -> None:
        _restrict(tuple(self._lookahead.table), self._lookahead.greedy, self._held, self._chain)
        _follow(self._chain, values, spare, discount, enough, spare is values)


@kernel
def _restrict(packed: Packed, actions: Array, held: Array, packed_chain: Packed) -> None:
    """Copy the rows of `actions`, except those that the chain holds in the right place already."""
    table, chain = Dynamics(*packed), Dynamics(*packed_chain)
    n_actions, moved = len(table.rewards) // len(actions), False
    for state in range(len(actions)):
        if moved or held[state] != actions[state]:
            held[state] = actions[state]
            entry, filled = state * n_actions + actions[state], chain.offsets[state]
            for outcome in range(table.offsets[entry], table.offsets[entry + 1]):
                chain.successors[filled] = table.successors[outcome]
                chain.weights[filled] = table.weights[outcome]
                filled += np.uint64(1)
            moved = chain.offsets[state + 1] != filled
            chain.offsets[state + 1], chain.rewards[state] = filled, table.rewards[entry]


@kernel
def _follow(
    packed: Packed, values: Array, spare: Array, discount: float, enough: float, in_place: bool
) -> None:
    """Evaluate the chain until its changes spread by less than `enough`. Sweeps come in pairs, into
    `spare` and back; in place the second runs backwards, so that values travel both ways."""
    chain = Dynamics(*packed)
    last = len(values) - 1
    for _ in range(_MOST_SWEEPS // 2):
        for state in range(len(values)):
            spare[state] = q_value(chain, state, values, discount)
        low, high = np.inf, -np.inf
        for index in range(len(values)):
            state = last - index if in_place else index
            worth = q_value(chain, state, spare, discount)
            low, high = min(low, worth - spare[state]), max(high, worth - spare[state])
            values[state] = worth
        if high - low <= enough:
            return
