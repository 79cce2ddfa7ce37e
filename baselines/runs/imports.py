"""Users' own tasks, learners and functions. Only a command or a sweep file names what to import,
never a run folder."""

import ast
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from importlib import import_module, invalidate_caches
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from coplay.agents import LEARNERS, defined
from coplay.baselines.runs.environments import file_hash
from coplay.envs.errors import InputError, unknown


class Imported(NamedTuple):
    """A file as it was when it was imported."""

    hash: str
    modules: list[str]
    """Those that it imports."""


imported_files: dict[Path, Imported] = {}
"""The files given to `import_all`, and the files beside them that they import."""


def import_all(names: Iterable[str]) -> None:
    """Import each `.py` file, as a module named by its stem, and each module."""
    for name in names:
        _import(_make_importable(Path(name)) if name.endswith(".py") else name)
        _refuse_built_in_names({name, *(file.stem for file in imported_files)})


def _refuse_built_in_names(modules: set[str]) -> None:
    """The built-in learner would be trained in place of the user's."""
    for name, kind in defined.items():
        if name in LEARNERS and kind.__module__ in modules:
            raise InputError(
                f"{kind.__module__}.{kind.__name__} has name = {name!r}, like a built-in learner: "
                "give it a name of its own"
            )


def find_function(reference: str) -> Callable[..., Any]:
    """The function named by "module:function"."""
    module_name, _, name = reference.partition(":")
    if not name:
        raise InputError(f'{reference!r} must have the form "module:function"')
    functions: dict[str, Callable[..., Any]] = {
        key: value for key, value in vars(_import(module_name)).items() if callable(value)
    }
    if name not in functions:
        raise unknown("function", name, functions)
    return functions[name]


def _make_importable(file: Path) -> str:
    if not file.is_file():
        raise InputError(f"there is no file {file} to import")
    file = file.absolute()
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    invalidate_caches()
    spec = None if "." in file.stem else find_spec(file.stem)
    if spec is None or not spec.has_location or not file.samefile(str(spec.origin)):
        raise InputError(
            f"cannot import {file}: {file.stem!r} is not a free module name; rename it"
        )
    _note(file)
    return file.stem


def _note(file: Path) -> None:
    if file not in imported_files and file.is_file():
        imported_files[file] = Imported(file_hash(file), list(_modules_named(file)))
        for module in imported_files[file].modules:
            _note(file.with_name(f"{module}.py"))


def _modules_named(file: Path) -> Iterator[str]:
    with suppress(SyntaxError, ValueError):  # importing the file will report it
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module:
                yield node.module


def _import(module: str) -> Any:
    try:
        return import_module(module)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if Path(frame.filename) in imported_files]
        where = f"{own[-1].filename}, line {own[-1].lineno}: " if own else ""
        raise InputError(
            f"cannot import {module}: {where}{type(error).__name__}: {error}"
        ) from error
