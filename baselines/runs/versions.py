"""What a result depends on beside its settings."""

import platform
from collections.abc import Iterable
from functools import cache
from importlib.metadata import distributions

from coplay.baselines.runs.imports import imported_files

PACKAGES = "coplay gymnasium numba numpy pettingzoo scipy stable_baselines3 torch"


def versions(modules: Iterable[str]) -> dict[str, str]:
    """The packages' versions, and a hash of each user's file that `modules` are or import."""
    unseen = {file.name: imported for file, imported in imported_files.items()}
    hashes, waiting = {}, list(modules)
    while waiting:
        name = f"{waiting.pop()}.py"
        if imported := unseen.pop(name, None):
            hashes[name] = imported.hash
            waiting += imported.modules
    return _package_versions() | hashes


@cache
def _package_versions() -> dict[str, str]:
    found = {name: one.version for name in PACKAGES.split() for one in distributions(name=name)}
    return {"python": platform.python_version(), **found}
