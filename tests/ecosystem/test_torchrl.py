import pytest
from torchrl.envs import PettingZooWrapper, check_env_specs

pytestmark = pytest.mark.filterwarnings("ignore:PettingZoo in TorchRL is tested using")


@pytest.mark.parametrize("kind", ["parallel", "aec"])
def test_torchrls_check_passes_and_rollouts_cross_episodes(make, kind):
    inner = make(kind)
    env = PettingZooWrapper(inner, use_mask=kind == "aec", return_state=True, seed=0)
    check_env_specs(env, break_when_any_done="both")
    turns = 5 * (inner.max_num_agents if kind == "aec" else 1)
    rollout = env.rollout(2 * turns, break_when_any_done=False)
    assert rollout["next", "done"].sum() >= 2
    assert not (rollout["next", "terminated"] & rollout["next", "truncated"]).any()
