"""The published tables and figures: a sweep file each, with its per-seed results beside it."""

import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path

from coplay.baselines.reports import summary
from coplay.baselines.reports.experiment import read_experiment
from coplay.baselines.results import Results
from coplay.baselines.runs.imports import find_function
from coplay.baselines.sweeps.file import Sweep
from coplay.envs.errors import InputError, unknown
from coplay.envs.formats.files import write_atomically

PUBLISHED = Path(__file__).with_name("published")


def titles() -> dict[str, str]:
    """Each published sweep's name and title."""
    files = sorted(PUBLISHED.glob("*.toml"))
    return {f.stem: tomllib.loads(f.read_text(encoding="utf-8")).get("title", "") for f in files}


def published_sweep(name: str) -> Sweep:
    if name not in (names := [file.stem for file in PUBLISHED.glob("*.toml")]):
        raise unknown("published sweep", name, names)
    return Sweep(PUBLISHED / f"{name}.toml")


def stored_results(sweep: Sweep) -> Results | None:
    file = sweep.path.with_suffix(".csv")
    return Results.from_csv(file) if file.exists() else None


def show_stored(sweep: Sweep, out: Path) -> str:
    """Draw the figures from the stored results, and return their table."""
    if (stored := stored_results(sweep)) is None:
        raise InputError(f"{sweep.path.stem} has no stored results: run it without --stored")
    draw(sweep, stored, out)
    return table(sweep, stored)


def show_rerun(sweep: Sweep, out: Path) -> str:
    """The same from the runs in `out`, with the stored values in a column of their own."""
    results = read_experiment(out).results
    # Only figures need whole curves, and the stored file should be small.
    small = results.to_csv(sweep.top.metrics, curves=bool(sweep.top.figures))
    write_atomically(out / "published.csv", small)
    draw(sweep, results, out)
    return table(sweep, results, stored_results(sweep))


def draw(sweep: Sweep, results: Results, out: Path) -> None:
    from coplay.baselines import figures  # `coplay list` need not wait for matplotlib

    for name, reference in sweep.top.figures.items():
        with figures.style():
            figure = find_function(reference)(results)
        for kind in "png", "svg", "pdf":
            figures.save(figure, out / f"{name}.{kind}")


def table(sweep: Sweep, results: Results, stored: Results | None = None) -> str:
    """Markdown. Columns that would be empty are left out."""
    header = "environment", "agent", "metric", "runs", "mean (95% interval)", "stored", "literature"
    lines = []
    for row in summary.rows(results, sweep.top.metrics, sweep.literature, {}):
        earlier = ""
        if stored and stored.has(*row[:3]):
            earlier = summary.number(float(stored.scores(*row[:3]).mean()))
        cited = "; ".join(map(summary.citation, row.literature))
        lines.append([*row[:3], str(row.runs), summary.with_interval(row.mean), earlier, cited])
    return _markdown([column for column in zip(header, *lines, strict=True) if any(column[1:])])


def _markdown(columns: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in columns]

    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(map(str.ljust, cells, widths))} |"

    header, *body = map(line, zip(*columns, strict=True))
    return "\n".join([header, line("-" * width for width in widths), *body])
