"""Models in which every player gets the same reward."""

import dataclasses

from coplay.envs.errors import InputError
from coplay.envs.tabular.model import TabularModel, require_model


def require_team(model: TabularModel) -> None:
    require_model(model)
    if (model.rewards != model.rewards[:, :1]).any():
        raise InputError("the players of this model get different rewards, so they are no team")


def centralised(model: TabularModel) -> TabularModel:
    """The MDP of one controller who sees the state and picks the joint action."""
    return dataclasses.replace(
        model,
        action_counts=(model.n_joint,),
        rewards=model.rewards[:, :1],
        observations=None,
        observation_counts=None,
    )
