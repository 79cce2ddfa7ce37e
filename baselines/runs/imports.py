"""Users' own tasks, learners and functions. Only a command or a sweep file names what to import,
never a run folder."""

import sys
import traceback
from collections.abc import Callable, Iterable
from importlib import import_module, invalidate_caches
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from coplay.envs.errors import InputError, unknown

imported_files: set[Path] = set()


def import_all(names: Iterable[str]) -> None:
    """Import each `.py` file, as a module named by its stem, and each module."""
    for name in names:
        _import(_make_importable(Path(name)) if name.endswith(".py") else name)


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
    imported_files.add(file)
    return file.stem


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
