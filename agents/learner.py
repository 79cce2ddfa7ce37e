"""What every learner offers: `learn`, `predict`, `evaluate`, `save` and `load`."""

import inspect
import json
import reprlib
import secrets
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, Self, TypeVar

from coplay.agents import defined, learner_type, storage
from coplay.envs.compiling import Array
from coplay.envs.errors import InputError
from coplay.envs.formats.files import StrPath
from coplay.envs.settings import Settings, whole_number

SettingsT = TypeVar("SettingsT", bound=Settings)


class Learner(ABC, Generic[SettingsT]):
    """`env` is an environment object or a coplay id; `settings` are those of `settings_type`.

    On our environments `learn(a).learn(b)` equals `learn(a + b)`, with or without a `save` and a
    `load` in between.
    """

    name: ClassVar[str]
    settings_type: type[SettingsT]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" in vars(cls):
            defined[cls.name] = cls

    def __init__(self, env: Any, *, seed: int | None = None, **settings: Any) -> None:
        self.settings = self.settings_type(**settings)
        self.seed = secrets.randbits(63) if seed is None else whole_number("seed", seed, 0)
        self.steps = 0
        """Environment steps so far. A step of one world counts once, however many agents act."""
        self.has_env = True
        self.sizes = self._attach(env)
        self._build()

    def learn(self, steps: int) -> Self:
        """Go on for this many more environment steps."""
        self._require_env()
        self._learn(whole_number("steps", steps, 0))
        return self

    def evaluate(self, episodes: int = 100, seed: int = 0) -> Array:
        """The return of each of `episodes` fresh episodes, played without exploration.

        Learning is not disturbed.
        """
        self._require_env()
        return self._evaluate(whole_number("episodes", episodes, 1), whole_number("seed", seed, 0))

    @abstractmethod
    def predict(self, observation: Any) -> Any:
        """The action, or a team's actions, without exploration."""

    def start_episode(self) -> None:
        """Tell `predict` that a new episode begins. Only learners with a memory care."""

    def metrics(self) -> dict[str, float]:
        """Numbers that describe learning at present, for a run's log."""
        return {}

    def save(self, path: StrPath) -> None:
        header = {
            "learner": self.name,
            "settings": self.settings.model_dump(mode="json"),
            "seed": self.seed,
            "steps": self.steps,
            "sizes": self.sizes,
        }
        storage.write(path, header, self._arrays())

    @classmethod
    def load(cls, path: StrPath, env: Any = None, **settings: Any) -> Self:
        """A saved learner. It can `predict`; given its `env`, it can `learn` and `evaluate` too.

        `Learner.load` opens a file of any learner. `settings` replace stored ones that do not
        shape the learner, such as `device`.
        """
        header, arrays = storage.read(path)
        kind: Any = learner_type(header["learner"]) if inspect.isabstract(cls) else cls
        if kind.name != header["learner"]:
            raise InputError(f"{path} holds a {header['learner']} learner, not {kind.name}")
        learner: Self = kind.__new__(kind)
        learner.settings = kind.settings_type(**header["settings"] | settings)
        learner.seed, learner.steps = header["seed"], header["steps"]
        learner.sizes, learner.has_env = header["sizes"], env is not None
        if env is not None:
            _require_same(learner.sizes, json.loads(json.dumps(learner._attach(env))), path)
        learner._build()
        learner._restore(arrays)
        return learner

    def _require_env(self) -> None:
        if not self.has_env:
            raise InputError("this learner was loaded without an environment: pass env= to load")

    @abstractmethod
    def _attach(self, env: Any) -> dict[str, Any]:
        """Take hold of `env`, and return in JSON's types what `_build` must know about it."""

    @abstractmethod
    def _build(self) -> None:
        """Make the untrained learner from `settings`, `seed` and `sizes`."""

    @abstractmethod
    def _learn(self, steps: int) -> None:
        """Learn, and add to `self.steps`."""

    @abstractmethod
    def _evaluate(self, episodes: int, seed: int) -> Array: ...

    @abstractmethod
    def _arrays(self) -> dict[str, Array]:
        """Everything needed to go on exactly: tables or weights, replay, generators, worlds."""

    @abstractmethod
    def _restore(self, arrays: dict[str, Array]) -> None: ...


def _require_same(saved: dict[str, Any], found: dict[str, Any], path: StrPath) -> None:
    """Name the first difference between two `sizes`."""
    for key in saved | found:
        before, now = saved.get(key), found.get(key)
        if before != now:
            if isinstance(before, dict) and isinstance(now, dict):
                _require_same(before, now, path)
            raise InputError(
                f"{path} was trained with {key}={reprlib.repr(before)}, but this env has "
                f"{reprlib.repr(now)}"
            )
