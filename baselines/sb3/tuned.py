"""What `ppo` and `dqn` do on a task unless they are told otherwise, by task class and learner."""

TUNED: dict[tuple[str, str], dict[str, float]] = {}

DEFAULT_STEPS: dict[tuple[str, str], int] = {}
