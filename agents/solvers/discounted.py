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

_ROUNDING = 16 * np.finfo(float).eps
_MOST_SWEEPS = 200


def solve_discounted(model: TabularModel, discount: float, tolerance: float = 1e-9) -> Solution:
    """Values within `tolerance` of the optimum, or as near as rounding allows.

    Where episodes never end, the bounds of MacQueen and Porteus stop the iteration as soon as the
    states' values move together. Where they do end, that gains nothing, and updating in place
    (Gauss-Seidel) is quicker.
    """
    discount = check_discount(discount, None)
    if not tolerance > 0:
        raise InputError(f"the tolerance must be positive, not {tolerance}")
    require_fixed_sum(model, "the solver")
    lookahead = Lookahead(model)
    in_place = bool(model.ends.any())
    reach = discount / (1 - discount)
    # In place, policy iteration is sure to converge only from below.
    lowest = min(lookahead.table.rewards.min(), 0.0) / (1 - discount)
    values = np.full(model.n_states, lowest if in_place and model.n_players == 1 else 0.0)
    chain = _empty_chain(model) if model.n_players == 1 else None
    while True:
        before = values.copy()
        lookahead.improve(values if in_place else before, discount, values)
        change = values - before
        low, high = change.min(), change.max()
        middle, radius = (
            (0.0, max(high, -low)) if in_place else ((low + high) / 2, (high - low) / 2)
        )
        if reach * radius <= tolerance or radius <= _ROUNDING * np.abs(values).max():
            break
        if chain is not None:
            _restrict(tuple(lookahead.table), lookahead.greedy, model.n_joint, tuple(chain))
            _follow(tuple(chain), values, values if in_place else before, discount, radius / 8)
    lookahead.improve(values + reach * middle, discount, values)
    return lookahead.solution(values)


def _empty_chain(model: TabularModel) -> Dynamics:
    room = np.diff(model.offsets[:: model.n_joint]).clip(max=np.diff(model.offsets).max()).sum()
    states = model.n_states
    return Dynamics(
        np.zeros(states + 1, np.uint64), np.empty(room, np.uint32), np.empty(room), np.empty(states)
    )


@kernel
def _restrict(packed: Packed, actions: Array, n_actions: int, packed_chain: Packed) -> None:
    """Copy one policy's rows together, so that sweeping them stays in the cache."""
    table, chain = Dynamics(*packed), Dynamics(*packed_chain)
    filled = 0
    for state in range(len(actions)):
        entry = state * n_actions + actions[state]
        for outcome in range(table.offsets[entry], table.offsets[entry + 1]):
            chain.successors[filled] = table.successors[outcome]
            chain.weights[filled] = table.weights[outcome]
            filled += 1
        chain.offsets[state + 1], chain.rewards[state] = filled, table.rewards[entry]


@kernel
def _follow(packed: Packed, values: Array, spare: Array, discount: float, enough: float) -> None:
    """Evaluate the chain until its changes spread by less than `enough`. Sweeps come in pairs,
    up the states into `spare` and back down."""
    chain = Dynamics(*packed)
    for _ in range(_MOST_SWEEPS // 2):
        for state in range(len(values)):
            spare[state] = q_value(chain, state, values, discount)
        low, high = np.inf, -np.inf
        for state in range(len(values) - 1, -1, -1):
            worth = q_value(chain, state, spare, discount)
            low, high = min(low, worth - spare[state]), max(high, worth - spare[state])
            values[state] = worth
        if high - low <= enough:
            return
