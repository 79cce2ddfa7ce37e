"""What becomes of runs whose task, learner or function has been edited since they were made."""

from collections.abc import Iterable
from typing import Literal

from coplay.baselines.runs.folder import RunFolder
from coplay.baselines.runs.imports import imported_files
from coplay.baselines.runs.plan import Plan, parse_plan
from coplay.baselines.runs.records import locked
from coplay.envs.errors import InputError

OnEdit = Literal["refuse", "redo", "keep"]


def settle_edits(runs: Iterable[tuple[RunFolder, Plan]], choice: OnEdit) -> None:
    """Refuse such runs, or clear them to be redone. Those that saved nothing are always cleared."""
    if choice == "keep" or not imported_files:
        return
    stale = {folder: files for folder, plan in runs if (files := _edited_files(folder, plan))}
    saved = [folder for folder in stale if folder.result() or folder.latest_checkpoint()]
    if saved and choice == "refuse":
        more = f" and {len(saved) - 1} more" if len(saved) > 1 else ""
        files = sorted({file for folder in saved for file in stale[folder]})
        raise InputError(
            f"{', '.join(files)} changed after making {saved[0].path}{more}: pass --edited redo to "
            "delete and rerun what used the old code, or --edited keep if no result can differ"
        )
    for folder in stale:
        with locked(folder.path):
            folder.clear()


def _edited_files(folder: RunFolder, plan: Plan) -> list[str]:
    """A folder that holds some other run has none: it is never ours to clear."""
    if not folder.run_file.exists() or parse_plan(folder.record()["plan"]).place() != plan.place():
        return []
    return [name for name in folder.changed_versions(plan) if name.endswith(".py")]
