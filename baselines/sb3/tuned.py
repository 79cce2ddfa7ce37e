"""What `ppo` and `dqn` do on a task unless they are told otherwise.

Each learning rate and discount is the best of the grid in published/sb3-tuning.toml, or the first
of those that tie.
"""

from typing import Any


def _tuned(learning_rate: float, discount: float, **others: int) -> dict[str, Any]:
    return {"learning_rate": learning_rate, "discount": discount, **others}


TUNED = {
    # A student is shaped in its first steps, which episodes of 10,000 would seldom show.
    ("Teaching", "ppo"): _tuned(1e-3, 0.99, worlds=64, cut_off=300),
    ("Teaching", "dqn"): _tuned(1e-3, 0.99, worlds=64, cut_off=300),
    ("Soccer", "ppo"): _tuned(3e-3, 0.99, worlds=64),
    ("Soccer", "dqn"): _tuned(3e-3, 0.9, worlds=64),
    ("PredatorPrey", "ppo"): _tuned(1e-3, 0.9),
    ("PredatorPrey", "dqn"): _tuned(3e-3, 0.9, explore_steps=100_000, batch_size=512),
    # PPO's whole grid ties at about 0 under the penalty; this point learns without it.
    ("Lift", "ppo"): _tuned(3e-3, 0.9),
    ("Lift", "dqn"): _tuned(1e-3, 0.9, explore_steps=100_000, batch_size=512),
}
"""Settings by task class and learner."""

DEFAULT_STEPS = {"Teaching": 300_000, "Soccer": 150_000, "PredatorPrey": 160_000, "Lift": 160_000}
