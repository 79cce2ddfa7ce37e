"""What a result depends on beside its settings."""

import platform
from functools import cache
from importlib.metadata import distributions

from coplay.baselines.runs.environments import file_hash
from coplay.baselines.runs.imports import imported_files

PACKAGES = "coplay gymnasium numba numpy pettingzoo scipy stable_baselines3 torch"


def versions() -> dict[str, str]:
    """The versions of the packages that a result depends on, and hashes of imported files."""
    return _package_versions() | {file.name: _hash_once(file) for file in sorted(imported_files)}


_hash_once = cache(file_hash)  # a file edited later is not the one that was imported


@cache
def _package_versions() -> dict[str, str]:
    found = {name: one.version for name in PACKAGES.split() for one in distributions(name=name)}
    return {"python": platform.python_version(), **found}
