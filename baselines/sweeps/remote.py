"""What a Dask worker does with a run.

Its threads share one interpreter, with its global generators and imported modules. So each task
hands its run to a `Pool` process, exactly as a local sweep does.
"""

import shutil
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

import distributed

from coplay.baselines.runs.environments import named_files
from coplay.baselines.runs.plan import Plan
from coplay.baselines.sweeps.pool import Pool
from coplay.envs.formats.files import write_atomically

Files = dict[str, bytes]


@dataclass(frozen=True)
class Parcel:
    """All that a worker needs for one run."""

    sweep: str
    imports: list[str]
    sources: Files
    plan: Plan
    folder: Files
    pause_after: float


def read_all(folder: Path) -> Files:
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return {name: (folder / name).read_bytes() for name in names if not name.startswith(".")}


_sites: dict[str, tuple[Path, Pool]] = {}
"""For each sweep, its scratch folder and processes on this worker."""
_sites_lock = threading.Lock()


def work(parcel: Parcel) -> tuple[Files, str, str | None]:
    """The run's files afterwards, the folder that they were in, and what went wrong."""
    scratch, pool = _site(parcel)
    with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as place:
        for name, data in parcel.folder.items():
            write_atomically(Path(place, name), data)
        settings = parcel.plan.settings | named_files(parcel.plan.settings, Path(place))
        plan = parcel.plan.model_copy(update={"settings": settings})
        error = pool.execute(plan, Path(place), parcel.pause_after)
        return read_all(Path(place)), place, error


def _site(parcel: Parcel) -> tuple[Path, Pool]:
    with _sites_lock:
        if parcel.sweep not in _sites:
            scratch = Path(tempfile.mkdtemp(dir=distributed.get_worker().local_directory))
            for name, source in parcel.sources.items():
                (scratch / name).write_bytes(source)
            imports = [str(scratch / x) if x in parcel.sources else x for x in parcel.imports]
            _sites[parcel.sweep] = scratch, Pool(imports)
        return _sites[parcel.sweep]


def close_site(sweep: str) -> None:
    with _sites_lock:
        site = _sites.pop(sweep, None)
    if site:
        site[1].close()
        shutil.rmtree(site[0], ignore_errors=True)
