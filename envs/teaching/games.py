"""The games, as the student's payoffs: rows for the student, columns for the teacher."""

from typing import Any, NamedTuple

import numpy as np

from coplay.envs.compiling import Array
from coplay.envs.errors import InputError, unknown
from coplay.envs.formats.payoffs import names_a_file, read_payoffs
from coplay.envs.tabular.validation import numbers


class Game(NamedTuple):
    payoffs: list[list[float]]
    action_names: tuple[str, ...]


GAMES = {
    "prisoners_dilemma": Game([[10, -13], [13, -6]], ("cooperate", "defect")),
    "block_pushing": Game([[3, 2], [6, 1]], ("hard", "gentle")),
    # The taught convention pays less than the other, so the student must be led there.
    "coordination": Game([[5, -5], [-5, 10]], ("left", "right")),
}


def game_payoffs(game: Any) -> Array:
    """[student's action, teacher's action, player], for one player or for both."""
    if isinstance(game, str) and game in GAMES:
        game = GAMES[game].payoffs
    elif names_a_file(game):
        game = read_payoffs(game)
    elif isinstance(game, str):
        raise unknown("game", game, GAMES)
    payoffs = numbers("game", game, None, np.float64)
    if payoffs.ndim < 2 or payoffs.shape[2:] not in ((), (1,), (2,)):
        raise InputError(
            "game must be a matrix [student's action, teacher's action] of payoffs or of pairs "
            f"of them, not shape {payoffs.shape}"
        )
    return np.atleast_3d(payoffs)
