"""AVGM's critic: what each agent is worth, given what its neighbours do.

    Q_coll(τ_i, u_i⁻, u_i) = Q_alone(τ_i, u_i)
                             + gain(τ_i, u_i)·σ(Σ_j help_ij(u_j, u_i) − need(τ_i, u_i))

The sigmoid says whether enough neighbours join in. It is monotonic in each neighbour's term, so
the best u_i⁻ is found one neighbour at a time.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from coplay.agents.decomposition.frames import Team
from coplay.agents.decomposition.minibatch import Edges, Teams, chosen

WIDTH, KEY = 32, 8
SHARPNESS = 3.0
"""Lets the sigmoid swing from off to on within a few hundred updates."""


class NeighbourEncoder(nn.Module):
    """Encodes each action of each neighbour as one number for each action of the agent."""

    def __init__(self, team: Team) -> None:
        super().__init__()
        self.n_actions = team.n_actions
        self.places = nn.Parameter(0.5 * torch.randn(team.n_places, WIDTH))
        self.encoder = nn.Linear(WIDTH, team.n_actions**2)
        self.keys = nn.Linear(WIDTH, KEY)

    def forward(self, edges: Edges, seeing: Tensor, seen: Tensor, queries: Tensor) -> Tensor:
        """help [edge, neighbour's action, own action], from each history's features."""
        pairs = seeing.index_select(0, edges.agent) + seen.index_select(0, edges.neighbour)
        pairs = leaky_relu(pairs + self.places.index_select(0, edges.place))
        weights = attention(edges, queries, self.keys(pairs))
        encoded: Tensor = self.encoder(pairs) * weights[:, None]
        return encoded.view(-1, self.n_actions, self.n_actions)


def attention(edges: Edges, queries: Tensor, keys: Tensor) -> Tensor:
    """M_i·α_ij, [edge]. Times the number of neighbours, so that three helpers outweigh two."""
    scores = (queries.index_select(0, edges.agent) * keys).sum(1).clamp(-10, 10).exp()
    totals = scores.new_zeros(len(queries)).index_add(0, edges.agent, scores)
    counts = torch.bincount(edges.agent, minlength=len(queries))
    return scores * (counts / totals.clamp(min=1e-9)).index_select(0, edges.agent)


class Critic(NamedTuple):
    """The critic at some `teams`. Tensors are [row, own action] unless they say otherwise."""

    teams: Teams
    q_alone: Tensor
    gain: Tensor
    """0 for an agent without neighbours, whose value is thus Q_alone."""
    need: Tensor
    help: Tensor
    """[edge, neighbour's action, own action]"""

    def help_given(self, actions: Tensor) -> Tensor:
        """[edge, own action], when the neighbours play their part of `actions` [row]."""
        return self.help_from(actions.index_select(0, self.teams.edges.neighbour))

    def help_from(self, played: Tensor) -> Tensor:
        """[edge, own action], when each edge's neighbour plays `played` [edge]."""
        firsts = torch.arange(len(played), device=played.device) * self.help.shape[1]
        return self.help.flatten(0, 1).index_select(0, firsts + played)

    def surplus(self, helps: Tensor) -> Tensor:
        return self.need.neg().index_add_(0, self.teams.edges.agent, helps)

    def q_coll(self, helps: Tensor) -> Tensor:
        """Q_c,i for each own action, given the neighbours' `helps` [edge, own action]."""
        return self.q_alone + self.gain * cooperation(self.surplus(helps))

    def value(self, actions: Tensor) -> Tensor:
        """Q_c,i of a joint action, [row]."""
        return chosen(self.q_coll(self.help_given(actions)), actions)

    def selfish_action(self) -> Tensor:
        return self.teams.best(self.q_alone)[1]

    def optimistic_search(self) -> tuple[Tensor, Tensor]:
        """argmax Q_coll over legal actions: u_i⁻* as [edge], and u_i* as [row]."""
        agent, neighbour, _ = self.teams.edges
        direction = self.gain.sign().index_select(0, agent)
        barred = -1e9 * self.teams.illegal.index_select(0, neighbour)
        welcome = torch.addcmul(barred[:, :, None], self.help, direction[:, None])
        own = self.teams.best(self.q_coll(direction * welcome.amax(1)))[1]
        return _at_own_action(welcome, own.index_select(0, agent)).argmax(1), own

    def team_value(self, actions: Tensor) -> Tensor:
        """Q_tot as each agent in turn departs from `actions`, up to a constant for each row."""
        agent, neighbour, _ = self.teams.edges
        surplus = self.surplus(self.help_given(actions))
        # Each edge's agent keeps its action, and that edge's neighbour tries each of its own.
        helps = _at_own_action(self.help, actions.index_select(0, agent))
        now = chosen(surplus, actions).index_select(0, agent)
        rest = now - chosen(helps, actions.index_select(0, neighbour))
        gains = chosen(self.gain, actions).index_select(0, agent)
        effects = gains[:, None] * cooperation(rest[:, None] + helps)
        own = self.q_alone + self.gain * cooperation(surplus)
        return own.index_add_(0, neighbour, effects - effects.mean(1, keepdim=True))


def cooperation(surplus: Tensor) -> Tensor:
    """Near 0 at the start, and 1 once the neighbours' help exceeds the need."""
    return torch.sigmoid(SHARPNESS * (surplus - 1))


def _at_own_action(table: Tensor, own: Tensor) -> Tensor:
    """[edge, neighbour's action, own action] at `own` [edge]."""
    return table.gather(2, own[:, None, None].expand(-1, table.shape[1], 1)).squeeze(2)
