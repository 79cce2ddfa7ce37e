"""The Q update and the Boltzmann rule, shared by students and by learners."""

import math

from coplay.envs.compiling import Array, jitable


@jitable
def q_update(q: float, reward: float, next_value: float, rate: float, discount: float) -> float:
    """(1 − α)·q + α·(R + γ·V(s′)), after Watkins. `next_value` is 0 at a terminal state."""
    return (1.0 - rate) * q + rate * (reward + discount * next_value)


@jitable
def largest(values: Array) -> float:
    """The maximum of a short row; `ndarray.max` costs several times more in compiled code."""
    best: float = values[0]
    for index in range(1, len(values)):
        best = max(best, values[index])
    return best


@jitable
def boltzmann(q: Array, temperature: float, probabilities: Array) -> Array:
    """Fill `probabilities` with P(a) ∝ exp(q[a] / T). No T > 0 overflows."""
    best = largest(q)
    total = 0.0
    for action in range(len(q)):
        probabilities[action] = math.exp((q[action] - best) / temperature)
        total += probabilities[action]
    for action in range(len(q)):
        probabilities[action] /= total
    return probabilities
