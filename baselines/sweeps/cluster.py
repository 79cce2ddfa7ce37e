"""A sweep on a Dask cluster. Files travel with the tasks, so no file system need be shared."""

import logging
import uuid
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import distributed
from distributed.comm.core import CommClosedError

from coplay.baselines.runs.environments import named_files, stored_settings
from coplay.baselines.runs.folder import RunFolder
from coplay.baselines.runs.imports import imported_files
from coplay.baselines.runs.plan import Plan
from coplay.baselines.runs.records import locked
from coplay.baselines.sweeps.file import Run
from coplay.baselines.sweeps.pool import Outcomes
from coplay.baselines.sweeps.remote import Files, Parcel, close_site, read_all, work
from coplay.envs.errors import InputError
from coplay.envs.formats.files import write_atomically

SLICE_SECONDS = 300.0
"""A long run comes home this often, so that little is lost with a worker."""
BACKLOG = 32
"""Tasks queued beyond the cluster's threads. An adaptive cluster grows on seeing them."""


def run_on_cluster(
    runs: Sequence[Run], out: Path, imports: Sequence[str], scheduler: str
) -> Outcomes:
    sweep = uuid.uuid4().hex
    names = [Path(name).name if name.endswith(".py") else name for name in imports]
    sources = {file.name: file.read_bytes() for file in imported_files}
    waiting = deque(runs)
    flying: dict[Any, Run] = {}
    client = _connect(scheduler)
    try:
        while waiting or flying:
            room = sum(client.nthreads().values()) + BACKLOG - len(flying)
            for run in (waiting.popleft() for _ in range(min(room, len(waiting)))):
                plan, files = _pack(run.plan, out / run.folder)
                parcel = Parcel(sweep, names, sources, plan, files, SLICE_SECONDS)
                flying[client.submit(work, parcel, key=f"coplay-{uuid.uuid4().hex}")] = run
            with suppress(TimeoutError):
                distributed.wait(list(flying), timeout=1, return_when="FIRST_COMPLETED")  # type: ignore[no-untyped-call]
            for future in [future for future in flying if future.done()]:
                run = flying.pop(future)
                folder = RunFolder(out / run.folder)
                if (error := _receive(future, folder, run.plan)) or folder.finished(run.plan):
                    yield run, error
                else:
                    waiting.appendleft(run)
    except (distributed.CancelledError, CommClosedError):
        raise InputError(f"lost the scheduler at {scheduler}; finished runs are kept") from None
    finally:
        if client.status == "running":
            with suppress(OSError):
                client.cancel(list(flying))
                client.run(close_site, sweep, on_error="ignore")
        client.close()


def _connect(scheduler: str) -> Any:
    # Its errors reach us as exceptions, and it would log each with a traceback as well.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        return distributed.Client(scheduler, timeout=10)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None


def _pack(plan: Plan, folder: Path) -> tuple[Plan, Files]:
    """The folder's files with the plan's input files among them, and a plan that reads those."""
    stored = stored_settings(plan.settings)
    inputs = {
        stored[key]: Path(path).read_bytes() for key, path in named_files(plan.settings).items()
    }
    return plan.model_copy(update={"settings": stored}), read_all(folder) | inputs


def _receive(future: Any, folder: RunFolder, plan: Plan) -> str | None:
    """Store what came back, and return what went wrong, if anything."""
    try:
        files, place, error = future.result()
    except distributed.KilledWorker:
        return "every Dask worker that tried it died"
    except Exception as failure:
        return " ".join(f"Dask failed: {type(failure).__name__}: {failure}".split())
    try:
        with locked(folder.path):
            if not folder.finished(plan):
                _store(files, folder)
    except InputError as refusal:
        return str(refusal)
    return error and str(error).replace(place, str(folder.path))


def _store(files: Files, folder: RunFolder) -> None:
    """In a run's own order, so that a crash in between leaves a folder that resumes."""
    for stale in folder.result_file, folder.error_file, *folder.path.glob("tensorboard/events.*"):
        if stale.exists() and files.get(stale.name) != stale.read_bytes():
            stale.unlink()
    rank = {folder.run_file.name: -1, folder.checkpoint.name: 2, folder.result_file.name: 3}
    rank[folder.previous_checkpoint.name] = 1
    for name in sorted(files, key=lambda name: rank.get(name, 0)):
        if not (folder.path / name).resolve().is_relative_to(folder.path.resolve()):
            raise InputError(f"a worker returned {name!r}, which is outside the run's folder")
        write_atomically(folder.path / name, files[name])
