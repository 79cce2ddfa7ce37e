import random
import re

import pytest

from coplay.envs import InputError

JUNK = ["*", ":", "-1", "1e999", "nan", "9" * 30, "9" * 5000, "1/0", '"', "{", "}", ",", ";", "\n"]
JUNK += ["", "0", "2", "0.5", "uniform", "identity", "#", "é", "\0", "²", "T:", "\\", "\r"]


def mutate(text, rng):
    """Replace a token, or drop, repeat or move a line, or cut the file short."""
    kind = rng.random()
    pieces = re.split(r"(\s+|[,:;])", text) if kind < 0.65 else text.splitlines(keepends=True)
    if not pieces or kind > 0.95:
        return text[: rng.randrange(len(text) + 1)]
    place = rng.randrange(len(pieces))
    if kind < 0.65:
        pieces[place] = rng.choice(JUNK)
    else:
        line = pieces.pop(place)
        for _ in range(rng.randrange(3)):
            pieces.insert(rng.randrange(len(pieces) + 1), line)
    return "".join(pieces)


@pytest.fixture
def saved(tmp_path):
    def save(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


@pytest.fixture
def fuzz(saved):
    """Every mutant gives a result, or one line that names a line of the file. Both must occur."""

    def run(read, name, text, count):
        rng, refused = random.Random(0), 0
        for _ in range(count):
            mutant = text
            for _ in range(rng.randint(1, 3)):
                mutant = mutate(mutant, rng)
            try:
                read(saved(name, mutant))
            except InputError as error:
                place = re.fullmatch(r".*?, line (\d+): .{1,400}", str(error))
                assert place and 1 <= int(place[1]) <= len(mutant.splitlines()) + 1, mutant
                refused += 1
        assert 0 < refused < count

    return run


@pytest.fixture(
    params=[
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace("\n", "  \n"),
        lambda text: "\n" + text.replace("\n", "\n\n"),
        str.rstrip,
    ],
    ids=["crlf", "cr", "bom", "tabs", "trailing spaces", "blank lines", "no last newline"],
)
def untidy(request):
    return request.param
