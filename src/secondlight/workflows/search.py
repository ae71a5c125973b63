"""The steps from selected stars to candidates and their fits, which `run` and `demo` share."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from astropy.table import Table, join

from secondlight.core.job import Job
from secondlight.core.tables import TableLike, read_table
from secondlight.gaia.ids import id_table, read_ids, release_of
from secondlight.gaia.xp import LOWEST_SNR
from secondlight.reports import citations
from secondlight.reports.html import Section
from secondlight.sed.masses import Core
from secondlight.sed.readers import rows_named
from secondlight.sed.source import Source
from secondlight.surveys.curves import known_bands
from secondlight.twobody.analysis import Analysis
from secondlight.whitedwarf import catalogue as catalogues
from secondlight.whitedwarf.scanner import Scanner
from secondlight.workflows import scan
from secondlight.workflows.combine import with_combined_score
from secondlight.workflows.fit import Photometries, fit_section, read_sources
from secondlight.workflows.labelled import LabelledSample, Tables
from secondlight.workflows.scan_section import section

TABLES = [
    f"{name}.csv" for name in ("candidates", "selected", "sources", "photometry", "fits", "golden")
]


@dataclass(frozen=True)
class Search:
    """Distances come from the whole `catalogue`, where no cut has hidden a conflict."""

    selected: Table
    catalogue: Table
    xp: scan.XpInput
    folder: Path
    labels: Tables = ()
    core: Core = "carbon-oxygen"
    seed: int = 0

    @cached_property
    def stars(self) -> Table:
        """Of each selected source's rows, that with the fewest blanks."""
        selected = self.selected
        stars = read_table(selected, catalogues.ALIASES, "source_id")
        blanks = sum(np.ma.getmaskarray(c) | (c != c) for c in selected.itercols() if c.ndim == 1)
        fullest = np.argsort(blanks, kind="stable")
        ids, first = np.unique(stars.identifiers("source_id")[fullest], return_index=True)
        details = selected[fullest[first]]
        details.remove_columns({stars.name("source_id"), "is_candidate"} & set(details.colnames))
        details["source_id"] = ids
        return details

    def test(self, photometry: Photometries | None) -> Section:
        """Every source's spectrum, together with any photometry of it."""
        given = read_table(self.selected, catalogues.ALIASES)
        has_distances = any(name in given for name in ("parallax", "distance", "av"))
        known = catalogues.Catalogue.read(self.catalogue) if has_distances else None
        scanner = Scanner(
            catalogue=known,
            only=read_ids(self.selected),
            analysis=Analysis(core=self.core),
            bands=None if photometry is None else scan.read_bands(photometry),
            release=release_of(id_table(self.selected)) or (known.release if known else None),
        )
        sources = scan.xp_sources(self.xp, only=scanner.only)
        table = scan.scanned(scanner, sources, removed_by_cuts=self.selected.meta["removed"])
        if isinstance(self.labels, Table) or self.labels:
            sample = LabelledSample.read(self.xp, self.labels, (), self.selected, LOWEST_SNR)
            table = with_combined_score(table, sample, seed=self.seed)
        tested = section(table, sources, scanner)
        is_cut = "excess_factor" in self.selected.meta["removed"]
        return replace(tested, citations=[*tested.citations, *citations.CUTS * is_cut])

    def candidates(self, tested: Section) -> Table:
        """Their rows, with what the catalogue says of them."""
        found = tested.table[tested.table["is_candidate"]]
        more = [name for name in self.stars.colnames if name not in found.colnames]
        if not len(found):
            return found
        return join(
            found, self.stars[["source_id", *more]], "source_id", metadata_conflicts="silent"
        )

    def finish(self, tested: Section, points: TableLike | None) -> list[Section]:
        """Fits the candidates' `points`, writes each stage's table, and returns their sections."""
        candidates, sections = self.candidates(tested), [tested]
        tables = {"selected": self.selected, "sources": tested.table, "candidates": candidates}
        if points is not None and len(candidates):
            ids = np.asarray(candidates["source_id"])
            tables["photometry"] = own = rows_named(points, ids)
            sources = read_sources(own, known_bands()) if len(own) else []
            absent = sorted(set(map(str, ids)) - {source.name for source in sources})
            sources += [Source(name, fault="no photometry") for name in absent]
            fits = fit_section(sources, known_bands(), Analysis(core=self.core, seed=self.seed))
            tables |= {"fits": fits.table, "golden": fits.table[fits.table["is_golden"]]}
            sections.append(fits)
        for name, table in tables.items():
            Job.current().write_table(table, self.folder / f"{name}.csv")
        return sections
