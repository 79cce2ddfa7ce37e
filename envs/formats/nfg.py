"""Gambit's strategic-form files, for two players. The first player's strategy counts fastest."""

import re
import reprlib

import numpy as np

from coplay.envs.compiling import Array
from coplay.envs.formats.files import LineError, StrPath, read_text, write_text
from coplay.envs.formats.numerals import decimal, parse_count, parse_number

MAX_CELLS = 4_000_000
"""The most joint actions in a file."""

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[{},]|[^\s{},"]+', re.DOTALL)


class _Tokens:
    """A cursor over the file. `word` is the next token, and "" at the end."""

    def __init__(self, path: StrPath) -> None:
        self.path, self.text = path, read_text(path)
        self.matches = _TOKEN.finditer(self.text)
        self.word, self.position = "", 0
        self.advance()

    def advance(self) -> None:
        match = next(self.matches, None)
        self.word, self.position = (match[0], match.start()) if match else ("", self.position)

    def error(self, message: str) -> LineError:
        return LineError(message, self.path, self.text.count("\n", 0, self.position) + 1)

    def expected(self, what: str) -> LineError:
        found = reprlib.repr(self.word) if self.word else "the end of the file"
        return self.error(f"expected {what}, but found {found}")

    def skip(self, *words: str) -> bool:
        if found := self.word.upper() in words:
            self.advance()
        return found

    def require(self, *words: str) -> None:
        if not self.skip(*words):
            raise self.expected(" or ".join(map(repr, words)))

    def skip_text(self) -> bool:
        if found := self.word.startswith('"'):
            self.advance()
        return found

    def count_names(self) -> int:
        self.require("{")
        count = 0
        while self.skip_text():
            count += 1
            self.skip(",")
        self.require("}")
        return count

    def payoff(self) -> float:
        if (value := parse_number(self.word)) is None:
            hint = " (decimals take a point)" if self.word == "," else ""
            raise self.expected(f"a payoff{hint}")
        self.advance()
        return value

    def whole(self, what: str, most: int) -> int:
        if (value := parse_count(self.word)) is None or value > most:
            raise self.expected(f"{what}, at most {most:,}")
        self.advance()
        return value


def read_nfg(path: StrPath) -> Array:
    """[row, column, player], from the payoff-list form or the outcome form."""
    tokens = _Tokens(path)
    rows, columns = _header(tokens)
    if tokens.skip("{"):
        outcomes = _outcomes(tokens)
        last = len(outcomes) - 1
        flat = outcomes[[tokens.whole("an outcome's number", last) for _ in range(rows * columns)]]
    else:
        flat = np.array([tokens.payoff() for _ in range(2 * rows * columns)])
    if tokens.word:
        raise tokens.expected(f"the end of the file after a game of {rows} × {columns}")
    return flat.reshape(columns, rows, 2).transpose(1, 0, 2).copy()


def _header(tokens: _Tokens) -> tuple[int, int]:
    tokens.require("NFG")
    tokens.require("1")
    tokens.require("R", "D")
    tokens.skip_text()
    if (players := tokens.count_names()) != 2:
        raise tokens.error(f"the game has {players} players, and only games of two can be read")
    tokens.require("{")
    rows, columns = (
        tokens.count_names()
        if tokens.word == "{"
        else tokens.whole("a number of strategies", MAX_CELLS)
        for _ in range(2)
    )
    if not 0 < rows * columns <= MAX_CELLS:
        raise tokens.error(f"the game is {rows:,} × {columns:,}; it needs 1 to {MAX_CELLS:,} cells")
    tokens.require("}")
    tokens.skip_text()
    return rows, columns


def _outcomes(tokens: _Tokens) -> Array:
    """[outcome, player]. Outcome 0 is not listed, and pays nothing."""
    payoffs = [0.0, 0.0]
    while tokens.skip("{"):
        tokens.skip_text()
        for _ in range(2):
            payoffs.append(tokens.payoff())
            tokens.skip(",")
        tokens.require("}")
    tokens.require("}")
    return np.reshape(payoffs, (-1, 2))


def write_nfg(path: StrPath, payoffs: Array) -> None:
    """Write [row, column, player] in the payoff-list form, which Gambit and OpenSpiel share."""
    rows, columns, _ = payoffs.shape
    header = f'NFG 1 R "Written by coplay"\n{{ "Player 0" "Player 1" }} {{ {rows} {columns} }}\n\n'
    cells = payoffs.transpose(1, 0, 2).reshape(-1, 2).tolist()
    write_text(path, header + "".join(f"{decimal(a)} {decimal(b)}\n" for a, b in cells))
