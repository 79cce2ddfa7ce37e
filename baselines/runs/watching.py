"""Plays a run's latest policy."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from coplay.agents.learner import Learner
from coplay.agents.teachers.teacher import Teacher
from coplay.baselines.runs import environments
from coplay.baselines.runs.folder import RunFolder
from coplay.baselines.runs.plan import Training
from coplay.envs.errors import InputError


class Replay:
    """The run's agent in its environment or, in a game, `against` another run's agent."""

    def __init__(self, run: Path, render_mode: str, against: Path | None = None) -> None:
        plan, self.learner = _open(run)
        settings = dict(plan.settings)
        if settings.get("reward") == "shares":
            del settings["reward"]  # one controller plays the team
        if (side := plan.agent_settings.get("player")) is not None:
            settings["player"] = side
        options: dict[str, Any] = {"render_mode": render_mode}
        if against:
            other, options["opponent"] = _open(against)
            if (
                other.environment != plan.environment
                or "opponent" not in plan.identity()["settings"]
            ):
                raise InputError(f"{run} and {against} are not runs of one two-player game")
        self.env = environments.make(plan.environment, settings, **options)
        self.returns: list[float] = []

    def frames(self, episodes: int, steps: int, seed: int) -> Iterator[Any]:
        """Each rendered moment of `episodes` episodes, each cut off after `steps` steps."""
        with self.env as env:
            for episode in range(episodes):
                observation, info = env.reset(seed=None if episode else seed)
                self.learner.start_episode()
                self.returns.append(0.0)
                yield self._frame()
                for _ in range(steps):
                    action = self._action(observation, info)
                    observation, reward, terminated, truncated, info = env.step(action)
                    self.returns[-1] += float(reward)
                    yield self._frame()
                    if terminated or truncated:
                        break

    def _action(self, observation: Any, info: dict[str, Any]) -> Any:
        if isinstance(self.learner, Teacher):  # it may answer the student's action in the info
            return self.learner.predict(observation, info)
        return self.learner.predict(observation)

    def _frame(self) -> Any:
        """A window draws itself at each step."""
        return None if self.env.render_mode == "human" else self.env.render()


def _open(run: Path) -> tuple[Training, Learner[Any]]:
    folder = RunFolder(run)
    plan = folder.plan()
    try:
        if isinstance(plan, Training) and (learner := folder.load(plan)):
            return plan, learner
    except InputError as error:
        if str(error).startswith(("unknown environment", "unknown agent")):
            raise InputError(f"{error} (your own needs --import)") from None
        raise
    raise InputError(f"{run} has no checkpoint to play")
