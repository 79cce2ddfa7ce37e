"""Plays a run's latest policy."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from coplay.baselines.runs import environments
from coplay.baselines.runs.folder import RunFolder
from coplay.baselines.runs.plan import Training
from coplay.envs.errors import InputError


class Player:
    def __init__(self, run: Path, render_mode: str) -> None:
        folder = RunFolder(run)
        plan = folder.plan()
        if not isinstance(plan, Training) or folder.latest_checkpoint() is None:
            raise InputError(f"{run} has no checkpoint to play")
        try:
            self.learner: Any = folder.load(plan)
        except InputError as error:
            own = str(error).startswith(("unknown environment", "unknown agent"))
            raise InputError(f"{error} (your own needs --import)" if own else str(error)) from None
        settings = dict(plan.settings)
        if settings.get("reward") == "shares":
            del settings["reward"]  # one controller plays the team
        if (side := plan.agent_settings.get("player")) is not None:
            settings["player"] = side
        self.env = environments.make(plan.environment, settings, render_mode=render_mode)
        self.returns: list[float] = []

    def frames(self, episodes: int, steps: int, seed: int) -> Iterator[Any]:
        """Each rendered moment of `episodes` episodes, each cut off after `steps` steps."""
        with self.env as env:
            for episode in range(episodes):
                observation, _ = env.reset(seed=None if episode else seed)
                if hasattr(self.learner, "reset_memory"):
                    self.learner.reset_memory()
                self.returns.append(0.0)
                yield self._frame()
                for _ in range(steps):
                    action = self.learner.predict(observation)
                    observation, reward, terminated, truncated, _ = env.step(action)
                    self.returns[-1] += float(reward)
                    yield self._frame()
                    if terminated or truncated:
                        break

    def _frame(self) -> Any:
        return None if self.env.render_mode == "human" else self.env.render()
