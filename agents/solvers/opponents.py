"""Opponents that a game's `opponent` setting finds by name, in the group `coplay.opponents`."""

from coplay.agents.solvers.discounted import solve_discounted
from coplay.envs.compiling import Array
from coplay.envs.tabular.task import Game


def minimax(game: Game, side: int) -> Array:
    """The exact minimax policy under the game's usual discount."""
    return solve_discounted(game.model, game.default_discount).policies[side]
