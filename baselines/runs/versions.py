"""What a result depends on beside its settings."""

import ast
import platform
from collections.abc import Iterable
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

from coplay.baselines.runs.environments import file_hash
from coplay.baselines.runs.imports import imported_files

PACKAGES = "coplay gymnasium numba numpy pettingzoo scipy stable_baselines3 torch"


def versions(modules: Iterable[str]) -> dict[str, str]:
    """The packages' versions, and a hash of each user's file that `modules` are or import."""
    unseen = {file.name: _hash_and_imports(file) for file in imported_files}
    hashes, waiting = {}, list(modules)
    while waiting:
        if (name := f"{waiting.pop()}.py") in unseen:
            hashes[name], imports = unseen.pop(name)
            waiting += imports
    return _package_versions() | hashes


@cache  # a file edited later is not the one that was imported
def _hash_and_imports(file: Path) -> tuple[str, list[str]]:
    imports = []
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            imports.append(node.module)
    return file_hash(file), imports


@cache
def _package_versions() -> dict[str, str]:
    found = {name: one.version for name in PACKAGES.split() for one in distributions(name=name)}
    return {"python": platform.python_version(), **found}
