"""Acting on observations as users hand them over: arrays, or dicts by agent."""

from collections.abc import Mapping
from typing import Any

from coplay.agents.decomposition.acting import Actors
from coplay.agents.decomposition.encoding import MASK
from coplay.agents.decomposition.frames import Team
from coplay.agents.decomposition.networks import AgentNetwork
from coplay.envs.compiling import Array
from coplay.envs.errors import InputError


class Predictor:
    """One episode's worth of calls. Only recurrent agents carry anything from one to the next."""

    def __init__(self, team: Team, network: AgentNetwork, hidden_size: int) -> None:
        self.team, self.network, self.hidden_size = team, network, hidden_size
        self._actors: Actors | None = None

    def __call__(self, observation: Any) -> tuple[Any, Array]:
        """The actions, in the observation's form, and the values [world, agent, action]."""
        team, actors = self.team, self._actors if self.team.recurrent else None
        by_agent = isinstance(observation, Mapping) and MASK not in observation
        if actors is None:
            self._names = team.names or (list(observation) if by_agent else [])
        frames = (
            team.read_named(self._names, observation) if by_agent else team.read_joint(observation)
        )
        if actors is None:
            actors = self._actors = Actors(team, frames.active.shape, self.hidden_size)
        if actors.last_actions.shape != frames.active.shape:
            raise InputError("the number of worlds or agents has changed: call start_episode first")
        values = actors.values(self.network, frames)
        actions = actors.act(values, frames)
        if not by_agent:
            return actions.reshape(team.encode_joint(observation).shape[:-1]), values
        chosen = dict(zip(self._names, actions[0].tolist(), strict=True))
        return {name: chosen[name] for name in observation}, values
