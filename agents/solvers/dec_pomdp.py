"""The best joint policy of a team over a short horizon, each agent acting on its own history.

The search is multi-agent A* (Szer et al. 2005) run depth first, one stage's rule at a time. Its
bound on the future is recursive: what the team could get if all were told the joint history so
far, and then went on alone. That is the same problem from another belief, and is solved once.
"""

import dataclasses
import hashlib
import math
from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from coplay.agents.solvers.bellman import check_discount
from coplay.agents.solvers.dec_pomdp_occupancy import DIGITS, IMPOSSIBLE, advance, merge_types
from coplay.agents.solvers.dec_pomdp_stage import EXHAUSTED, FOUND, StageGame
from coplay.agents.solvers.horizon import induction, solve_horizon
from coplay.envs.compiling import Array
from coplay.envs.errors import InputError
from coplay.envs.settings import whole_number
from coplay.envs.tabular.model import TabularModel
from coplay.envs.tabular.team import centralised, require_team

Policy = Callable[[int, Sequence[int]], int]
"""(agent, history) -> action. A history is the agent's observations, from the reset's on."""

MAX_HORIZON = 200
MAX_CELLS = 30_000_000
"""The most numbers in one array of the search."""

FULL_EFFORT, BRIEF_EFFORT = 60.0, 5.0
"""In billions of operations, which are counted, so that what is refused is the same everywhere."""
HOPELESS_DIGITS = 120
"""A number of joint policies this long can be searched only where most histories merge."""

_NODE_COST = 60_000  # what Python spends on a node, in operations of a kernel
_TIE = 1e-11  # a relative gain this small is rounding, and searching for it would visit every tie


class JointSolution(NamedTuple):
    value: float
    policy: Policy


def solve_dec_pomdp(
    model: TabularModel, horizon: int, discount: float = 1.0, effort: float | None = None
) -> JointSolution:
    """The optimal expected return over `horizon` steps, and a policy that earns it.

    A search that needs more than `effort` billion operations is refused with its size.
    """
    horizon, discount = whole_number("horizon", horizon, 1), check_discount(discount, 1)
    require_team(model)
    if horizon > 1e300 / max(float(np.abs(model.rewards).max()), 1.0):
        raise InputError("the rewards over this horizon are too large to add up")
    if model.observations is None:
        return _solve_fully_observed(model, horizon, discount)
    plan = _Search(model, horizon, discount, effort).run()
    return JointSolution(plan.value, _TypePolicy(model, plan, horizon))


def _solve_fully_observed(model: TabularModel, horizon: int, discount: float) -> JointSolution:
    """Agents who all see the state can each work out the best joint action."""
    solution = solve_horizon(centralised(model), horizon, discount)
    joint_actions = solution.policy.argmax(axis=-1)

    def policy(agent: int, history: Sequence[int]) -> int:
        joint = joint_actions[len(history) - 1, history[-1]]
        return int(np.unravel_index(joint, model.action_counts)[agent])

    return JointSolution(solution.value, policy)


def log_joint_policies(model: TabularModel, horizon: int) -> float:
    """log₁₀ of the number of joint policies, Π |A| ^ (1 + |O| + … + |O| ^ (horizon − 1))."""
    counts = np.array(model.observation_counts, np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        histories = np.where(counts == 1, horizon, (counts ** float(horizon) - 1) / (counts - 1))
        return float(np.nansum(histories * np.log10(model.action_counts)))


class _Plan(NamedTuple):
    """The actions of one stage and all that follows, with their value."""

    value: float
    renamings: Sequence[Array] = ()
    """For each agent, this stage's type [last stage's type · observations + observation]."""
    actions: Sequence[Array] = ()
    """For each agent, its action [type]. There are none once every episode has ended."""
    rest: "_Plan | None" = None


@dataclasses.dataclass(frozen=True, repr=False)
class _TypePolicy:
    """A `Policy`. After a history that cannot occur, it plays action 0."""

    model: TabularModel
    plan: _Plan
    horizon: int

    def __call__(self, agent: int, history: Sequence[int]) -> int:
        assert self.model.observation_counts is not None
        count = self.model.observation_counts[agent]
        if not 0 < len(history) <= self.horizon or not all(0 <= o < count for o in history[1:]):
            raise InputError(
                f"a history is the reset's observation and up to {self.horizon - 1} more, each "
                f"below {count}; {list(history)} is not"
            )
        plan, own = self.plan, 0
        for observation in history[1:]:
            if plan.rest is None or not plan.rest.actions:
                return 0
            plan = plan.rest
            if (own := plan.renamings[agent][own * count + observation]) == IMPOSSIBLE:
                return 0
        return int(plan.actions[agent][own])


class _Search:
    def __init__(
        self, model: TabularModel, horizon: int, discount: float, effort: float | None
    ) -> None:
        self.model, self.horizon, self.discount = model, horizon, discount
        self.digits = log_joint_policies(model, horizon)
        if effort is None:
            effort = BRIEF_EFFORT if self.digits > HOPELESS_DIGITS else FULL_EFFORT
        self.effort, self.work = effort, 0
        if horizon > MAX_HORIZON:
            raise self.too_large(f"a horizon above the limit of {MAX_HORIZON}")
        self.reserve(horizon * model.n_states * model.n_joint)
        self.q_mdp = [
            lookahead.q.reshape(model.n_states, -1).copy()
            for lookahead, _ in islice(induction(centralised(model), discount), horizon)
        ]
        """For 1, 2, … steps to go, the values [state, joint action] if the state were seen."""
        self.solved: dict[tuple[int, bytes], tuple[Array, _Plan]] = {}
        self.growth = math.prod(model.observation_counts or ())
        self.branching = len(model.probabilities) // (model.n_states * model.n_joint)
        self.table_width = math.prod(count + 1 for count in model.action_counts)

    def run(self) -> _Plan:
        return self.solve_belief(self.model.start.copy(), self.horizon, tight=False)[1]

    def solve_belief(self, belief: Array, steps: int, tight: bool = True) -> tuple[Array, _Plan]:
        """If all know `belief`: upper bounds [first joint action], and the best plan.

        With `tight`, the bound of an action that might have been the best is its exact value.
        """
        self.spend(_NODE_COST // 8 + 10 * len(belief))
        key = steps, hashlib.blake2b(belief.round(DIGITS).data, digest_size=16).digest()
        if key not in self.solved:
            counts = self.model.action_counts
            occupancy = belief.reshape(*[1] * len(counts), -1)
            bounds, best = belief @ self.q_mdp[steps - 1], _Plan(-np.inf)
            for action in np.argsort(-bounds, kind="stable"):
                if bounds[action] <= _beyond(best.value):
                    break
                floor = -np.inf if tight else best.value
                if plan := self.follow(occupancy, np.array([action]), steps, floor):
                    bounds[action] = plan.value
                    if plan.value > best.value:
                        best = plan._replace(actions=np.unravel_index([action], counts))
            self.solved[key] = bounds, best
        return self.solved[key]

    def follow(self, occupancy: Array, actions: Array, steps: int, floor: float) -> _Plan | None:
        """The best that can follow joint `actions` [joint type], if the total passes `floor`."""
        beliefs = occupancy.reshape(len(actions), -1)
        reward = float(np.vdot(beliefs, self.q_mdp[0].T[actions]))
        if steps == 1:
            return _Plan(reward) if reward > floor else None
        self.reserve(occupancy.size * self.growth)
        self.spend(_NODE_COST + 4 * self.branching * int(np.count_nonzero(occupancy)))
        after = advance(self.model, occupancy, actions, self.discount)
        rest = self.solve_occupancy(after, steps - 1, floor - reward)
        return rest and _Plan(reward + rest.value, rest=rest)

    def solve_occupancy(self, occupancy: Array, steps: int, floor: float) -> _Plan | None:
        """The best plan for the last `steps` steps, if it is worth more than `floor`."""
        if not occupancy.any():
            return _Plan(0.0) if floor < 0 else None
        occupancy, renamings = merge_types(occupancy)
        masses = occupancy.sum(axis=-1)
        if masses.size == 1:
            mass = masses.item()
            known = self.solve_belief(occupancy.ravel() / mass, steps)[1]
            value = mass * known.value
            return known._replace(value=value, renamings=renamings) if value > floor else None
        self.reserve(masses.size * self.table_width)
        game = StageGame(self.heuristic(occupancy, steps), masses, self.model.action_counts)
        best = None
        while self.next_rule(game, floor):
            if plan := self.follow(occupancy, game.joint_actions(), steps, floor):
                best, floor = _Plan(plan.value, renamings, game.actions(), plan.rest), plan.value
        return best

    def heuristic(self, occupancy: Array, steps: int) -> Array:
        """[joint type, joint action]: upper bounds on the rest, weighted by probability."""
        beliefs = occupancy.reshape(-1, self.model.n_states)
        self.spend(beliefs.size * self.model.n_joint // 8)
        payoffs: Array = beliefs @ self.q_mdp[0]
        if steps > 1:
            masses = beliefs.sum(axis=1)
            for joint in np.flatnonzero(masses):
                bounds, _ = self.solve_belief(beliefs[joint] / masses[joint], steps)
                payoffs[joint] = masses[joint] * bounds
        return payoffs

    def next_rule(self, game: StageGame, floor: float) -> bool:
        while True:
            status, bounds = game.next_rule(_beyond(floor), 10**7 // game.bound_cost)
            self.spend(_NODE_COST // 8 + bounds * game.bound_cost)
            if status in (FOUND, EXHAUSTED):
                return status == FOUND

    def reserve(self, cells: int) -> None:
        if cells > MAX_CELLS:
            raise self.too_large(f"a table of {cells:,} numbers, and the limit is {MAX_CELLS:,}")
        self.spend(4 * cells)

    def spend(self, operations: int) -> None:
        self.work += operations
        if self.work > self.effort * 1e9:
            raise self.too_large(f"more than the limit of {self.effort:g} billion operations")

    def too_large(self, need: str) -> InputError:
        size = f"about 10^{self.digits:.4g}" if self.digits < np.inf else "over 10^(10^308)"
        return InputError(
            f"the search is too large: horizon {self.horizon} has {size} joint policies, and needs "
            f"{need}; try a shorter horizon"
        )


def _beyond(value: float) -> float:
    return value + _TIE * abs(value) if value > -np.inf else value
