"""Reads a sweep's folder, or any folder with runs in it. It imports nothing that they name."""

import logging
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from coplay.baselines.results import Results
from coplay.baselines.runs.environments import short_name
from coplay.baselines.runs.folder import RunFolder
from coplay.baselines.runs.labels import default_labels
from coplay.baselines.runs.plan import Plan, Training, spell
from coplay.baselines.runs.records import Record, read_versioned
from coplay.baselines.sweeps.tables import Literature
from coplay.envs.errors import InputError, unknown
from coplay.envs.formats.files import StrPath

_log = logging.getLogger(__name__)


class Entry(NamedTuple):
    environment: str
    agent: str
    folder: RunFolder


@dataclass
class Experiment:
    title: str
    description: str = ""
    metrics: list[str] = field(default_factory=lambda: ["score"])
    literature: list[Literature] = field(default_factory=list)
    results: Results = field(default_factory=Results)
    plans: dict[tuple[str, str], Plan] = field(default_factory=dict)
    """The plan of one run of each (environment, agent)."""
    planned: Counter[tuple[str, str]] = field(default_factory=Counter)
    finished: Counter[tuple[str, str]] = field(default_factory=Counter)
    versions: dict[str, set[str]] = field(default_factory=dict)

    def add(self, entry: Entry) -> None:
        cell, folder = entry[:2], entry.folder
        self.planned[cell] += 1
        if (result := folder.result()) is None:
            return
        self.finished[cell] += 1
        record = folder.record()
        if cell not in self.plans:
            self.plans[cell] = folder.plan()
        for name, version in record["versions"].items():
            self.versions.setdefault(name, set()).add(version)
        for metric, steps, value in _numbers(folder, result, self.plans[cell]):
            self.results.add(*cell, record["plan"]["seed"], metric, steps, value)


def read_experiment(folder: StrPath) -> Experiment:
    if not (folder := Path(folder)).is_dir():
        raise InputError(f"there is no folder {folder}")
    if (index_file := folder / "sweep.json").exists():
        kinds = {
            "title": str,
            "description": str,
            "metrics": list,
            "literature": list,
            "runs": list,
        }
        index = read_versioned(index_file, kinds)
        literature = [Literature(**cited) for cited in index["literature"]]
        experiment = Experiment(index["title"], index["description"], index["metrics"], literature)
        entries = [
            Entry(env, agent, RunFolder(folder / place)) for env, agent, place in index["runs"]
        ]
    else:
        experiment, entries = Experiment(folder.resolve().name), _loose_runs(folder)
    for entry in entries:
        experiment.add(entry)
    if not experiment.finished:
        raise InputError(f"{folder} holds no finished run")
    if missing := (experiment.planned - experiment.finished).total():
        _log.warning(
            "Left out: %d of %d runs, which failed or have not finished.", missing, len(entries)
        )
    for metric in set(experiment.metrics) - experiment.results.metrics:
        _log.warning("Left out: %s", unknown("metric", metric, experiment.results.metrics))
    return experiment


def _numbers(folder: RunFolder, result: Record, plan: Plan) -> list[tuple[str, float, float]]:
    """(metric, steps, value): the logged curves, then the numbers that only the result has."""
    lines, seconds = folder.metrics(), folder.seconds()
    logged = [(name, line["steps"], line[name]) for line in lines for name in line]
    logged += [("seconds", at, seconds[at]) for line in lines if (at := line["steps"]) in seconds]
    covered = {name for name, _, _ in logged}
    if not isinstance(plan, Training):
        logged += [(name, 0, result[name]) for name in result if name not in {*covered, "format"}]
    return [number for number in logged if number[0] not in ("steps", "final")]


def _loose_runs(folder: Path) -> list[Entry]:
    """Every run below `folder`, labelled by what sets it apart from the others."""
    folders = [RunFolder(file.parent) for file in sorted(folder.rglob("run.json"))]
    records = [one.record() for one in folders]
    environments = default_labels([_environment(record["full"]) for record in records])
    agents = default_labels([_agent(record["full"]) for record in records])
    lengths: dict[tuple[str, str], set[int]] = {}
    for cell, record in zip(zip(environments, agents, strict=True), records, strict=True):
        lengths.setdefault(cell, set()).add(record["plan"].get("steps"))
    entries: dict[tuple[str, str, int], Entry] = {}
    for env, agent, record, one in zip(environments, agents, records, folders, strict=True):
        if len(lengths[env, agent]) > 1:
            agent = f"{agent} steps={spell(record['plan']['steps'])}"
        if (key := (env, agent, record["plan"]["seed"])) in entries:
            _log.warning("%s repeats %s, and counts once.", one.path, entries[key].folder.path)
        if key not in entries or entries[key].folder.result() is None:
            entries[key] = Entry(env, agent, one)
    return list(entries.values())


def _environment(full: Record) -> tuple[str, Record]:
    return short_name(full.get("environment") or full["function"]), full["settings"]


def _agent(full: Record) -> tuple[str, Record]:
    return full.get("agent", "measured"), full.get("agent_settings", {})
