"""These tests need the libraries in requirements.txt, and are run by `make test-ecosystem`."""

import pettingzoo
import pytest

from coplay.envs.registry import ids, is_multi_agent


@pytest.fixture(params=list(filter(is_multi_agent, ids())))
def env_id(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["plain", "masked"])
def make(request, env_id):
    return lambda kind: pettingzoo.make(kind, env_id, max_cycles=5, action_mask=request.param)
