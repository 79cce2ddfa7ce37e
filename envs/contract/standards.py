"""Gymnasium's and PettingZoo's own tests."""

import os
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from gymnasium.utils.env_checker import check_env
from pettingzoo import test

from coplay.envs.contract.drivers import Cycle, Driver, Parallel, Single
from coplay.envs.contract.promises import Inapplicable

Check = Callable[[], None]


def standard_checks(env_id: str, found: list[type[Driver]], **settings: Any) -> dict[str, Check]:
    single, parallel, aec = (partial(d.make, env_id, **settings) for d in (Single, Parallel, Cycle))
    checks: dict[str, Check] = {}
    if Single in found:
        skip_render = find_spec("pygame") is None
        checks["Gymnasium check_env"] = _windowless(
            lambda: check_env(single().unwrapped, skip_render_check=skip_render)
        )
    if Parallel in found:
        checks["PettingZoo parallel_api_test"] = lambda: test.parallel_api_test(parallel(), 200)
        checks["PettingZoo parallel_seed_test"] = lambda: test.parallel_seed_test(parallel, 50)
    if Cycle in found:
        checks["PettingZoo api_test"] = lambda: test.api_test(aec(), 200)
        checks["PettingZoo seed_test"] = lambda: test.seed_test(aec, 50)
        checks["PettingZoo render_test"] = _windowless(lambda: _render_test(aec))
    if Parallel in found and Cycle in found:
        checks["PettingZoo state_test"] = lambda: _state_test(aec(), parallel())
        checks["PettingZoo max_cycles_test"] = lambda: _max_cycles_test(env_id, settings)
    return checks


def _windowless(check: Check) -> Check:
    return patch.dict(os.environ, SDL_VIDEODRIVER="dummy")(check)


def _render_test(aec: Callable[..., Any]) -> None:
    if find_spec("pygame") is None:
        raise Inapplicable("the human mode needs pygame, from coplay[window]")
    test.render_test(aec)


def _state_test(aec: Any, parallel: Any) -> None:
    if not hasattr(aec, "state_space"):
        raise Inapplicable("it has no state_space")
    test.state_test(aec, parallel)


def _max_cycles_test(env_id: str, settings: dict[str, Any]) -> None:
    """The test plays four unseeded cycles and takes any earlier ending for a fault."""
    if _ends_early(Parallel.make(env_id, **settings)):
        raise Inapplicable("episodes can end within its four cycles")
    makers = {"env": Cycle.make, "parallel_env": Parallel.make}
    test.max_cycles_test(
        SimpleNamespace(**{k: partial(make, env_id, **settings) for k, make in makers.items()})
    )


def _ends_early(env: Any) -> bool:
    for seed in range(20):
        env.reset(seed=seed)
        for index, agent in enumerate(env.agents):
            env.action_space(agent).seed(1000 * seed + index)
        for _ in range(3):
            env.step({agent: env.action_space(agent).sample() for agent in env.agents})
            if not env.agents:
                return True
    return False
