"""What `ppo` and `dqn` do on a task unless they are told otherwise.

Each `learning_rate` and `discount` is the best of the grid in published/sb3-tuning.toml.
"""

TUNED: dict[tuple[str, str], dict[str, float]] = {
    ("Teaching", "ppo"): {"learning_rate": 1e-3, "discount": 0.99, "worlds": 64, "cut_off": 300},
    ("Teaching", "dqn"): {"learning_rate": 1e-3, "discount": 0.99, "worlds": 64, "cut_off": 300},
    ("Soccer", "ppo"): {"learning_rate": 3e-3, "discount": 0.99, "worlds": 64},
    ("Soccer", "dqn"): {"learning_rate": 3e-3, "discount": 0.9, "worlds": 64},
    ("PredatorPrey", "ppo"): {},
    ("PredatorPrey", "dqn"): {"explore_steps": 100_000, "batch_size": 512},
}
"""Settings by task class and learner."""

DEFAULT_STEPS = {"Teaching": 300_000, "Soccer": 150_000, "PredatorPrey": 160_000, "Lift": 160_000}
