"""What every search does with its rows: count them, stream them to a file, and draw them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from astropy.table import Table, vstack

from secondlight.core.arrays import batches
from secondlight.core.batch import Runner
from secondlight.core.checkpoints import Checkpoints, Held, Work
from secondlight.core.files import PathLike
from secondlight.core.job import Job
from secondlight.core.progress import track
from secondlight.gaia.xp import SCREENED
from secondlight.reports.html import MOST_ROWS, Section, ranked, write_report
from secondlight.reports.plot import Decomposition

FigureFormat = Literal["png", "pdf", "svg"]

RANKED_BY = ("is_candidate", "binary_score", "binary_fraction")
FLAG, EXPECTED_FALSE = "is_candidate", "expected_false"
FIGURES_AT_ONCE = (16, 250)  # the fewest and the most


def run_in_parts(
    runner: Runner, work: Work, tasks: Sequence[Any], description: str, beside: PathLike | None
) -> Checkpoints | Held:
    """Each task's rows. Given an output to lie `beside`, they wait on disk, and a rerun resumes."""
    parts = Held() if beside is None else Job.current().checkpoints(beside)
    parts.fill(runner, work, tasks, description)
    return parts


def tally(table: Table) -> Counter[str]:
    """The count of each status, and under `FLAG` that of the candidates."""
    statuses, counts = np.unique(np.asarray(table["status"], dtype=str), return_counts=True)
    totals = {FLAG: int(table[FLAG].sum())}
    if "pair_rate" in table.meta and "p_binary" in table.colnames:
        totals[EXPECTED_FALSE] = float(np.sum(1 - table["p_binary"][table[FLAG]]))  # type: ignore[assignment]
    return Counter(dict(zip(statuses.tolist(), counts.tolist(), strict=True)) | totals)


def counted(table: Table, counts: Counter[str]) -> Table:
    refused = {
        status: n
        for status, n in counts.most_common()
        if status not in ("ok", FLAG, EXPECTED_FALSE)
    }
    read = counts["ok"] + sum(refused.values())
    table.meta["counts"] = {
        "read": read,
        "scored": counts["ok"],
        "flagged": counts[FLAG],
        "refused": refused,
    }
    if EXPECTED_FALSE in counts:
        table.meta["counts"][EXPECTED_FALSE] = counts[EXPECTED_FALSE]
    return table


def collect(parts: Iterable[Table], output: PathLike | None) -> Table:
    """All rows; or, once they are written to `output`, the best 10,000 in their first order."""
    if output is None:
        table = vstack(list(parts), metadata_conflicts="silent")
        return counted(table, tally(table))
    counts: Counter[str] = Counter()
    best: list[Table] = []

    def trim() -> None:
        table = vstack(best, metadata_conflicts="silent")
        best[:] = [table[np.sort(ranked(table, RANKED_BY)[:MOST_ROWS])]]

    def passing() -> Iterator[Table]:
        for part in parts:
            counts.update(tally(part))
            best.append(part)
            if sum(map(len, best)) > 3 * MOST_ROWS:
                trim()
            yield part

    Job.current().write_table(passing(), output)
    trim()
    return counted(best[0], counts)


def prepare(rehearsal: Callable[[], object]) -> None:
    """Runs it once before the workers start, so that they do not each compile the kernels."""
    for step in track([rehearsal], "Preparing (slow only on first use)"):
        step()


def closing_line(table: Table) -> str:
    counts = table.meta["counts"]
    read, scored = counts["read"], counts["scored"]
    line = f"Read {read:,}, scored {scored:,}, refused {read - scored:,}"
    line += f"; candidates: {counts['flagged']:,}"
    if rate := table.meta.get("false_positive_rate"):
        line += f", against about {rate * counts['scored']:,.1f} false alarms if all were single"
    if (doubtful := counts.get(EXPECTED_FALSE)) is not None:
        line += f", of which about {doubtful:,.1f} are expected to be false"
    if "golden" in counts:
        line += f"; golden: {counts['golden']:,}"
    return line + "."


@dataclass(frozen=True)
class Pictures:
    """Where a search's report and its figure for each object go, if anywhere."""

    report: PathLike | None = None
    figures: PathLike | None = None
    figure_format: FigureFormat = "png"
    jobs: int | None = None

    def write(self, section: Section) -> None:
        if self.report is not None:
            write_report([section], self.report)
        if self.figures is not None and section.plots:
            # Refused objects come last. Nothing was fitted to those that were screened out.
            status = np.asarray(section.table["status"])
            rows = np.argsort(status != "ok", kind="stable")
            rows = rows[status[rows] != SCREENED]
            self._save(filter(None, section.plots(rows)))

    def _save(self, plots: Iterable[Decomposition]) -> None:
        from secondlight.reports.folder import save_figures

        job, named = Job.current(), []
        folder = job.staged(Path(self.figures or "", "figure")).parent
        for number, plot in enumerate(plots, 1):
            name = re.sub(r"[^\w+.-]", "_", plot.title.partition(": ")[0])[:100]
            named.append((folder / f"{number:04}_{name}.{self.figure_format}", plot))
        named.sort(key=lambda item: (item[1].layout, item[1].scales))
        size = int(np.clip(len(named) // 8, *FIGURES_AT_ONCE))
        save = partial(save_figures, job.provenance)
        list(Runner(jobs=self.jobs).map(save, batches(named, size), "Drawing"))
