"""The names of environments and agents in tables and legends."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from coplay.baselines.runs.plan import spell
from coplay.envs.errors import unknown


def default_labels(entries: Sequence[tuple[str, Mapping[str, Any]]]) -> list[str]:
    """Each (name, settings) as its name and those settings that differ among its namesakes."""
    namesakes = defaultdict(list)
    for name, settings in entries:
        namesakes[name].append(settings)
    differing = {name: _differing(group) for name, group in namesakes.items()}
    return [
        " ".join([name, *(f"{k}={spell(v)}" for k, v in settings.items() if k in differing[name])])
        for name, settings in entries
    ]


def _differing(group: list[Mapping[str, Any]]) -> set[str]:
    keys = {key for settings in group for key in settings}
    return {key for key in keys if any(one.get(key) != group[0].get(key) for one in group)}


def fill_label(template: str, settings: Mapping[str, Any]) -> str:
    """The template with each {name} replaced by that setting."""

    def value(match: re.Match[str]) -> str:
        if match[1] not in settings:
            raise unknown("setting in the label", match[1], settings)
        return spell(settings[match[1]])

    return re.sub(r"\{(\w+)\}", value, template)
