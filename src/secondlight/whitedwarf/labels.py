"""Which sources are known to be single, and which to have a main-sequence companion."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from secondlight.core.columns import Columns
from secondlight.core.errors import InputError, naming
from secondlight.core.notes import note
from secondlight.core.tables import TableLike, read_table
from secondlight.gaia.columns import ID_ALIASES
from secondlight.gaia.xp import NO_ID, look_up
from secondlight.som.labelling import NEGATIVE, POSITIVE, UNKNOWN

ALIASES = ID_ALIASES | {
    "label": [],
    "spectral_type": ["spectype", "specClass", "SpType", "sp_type", "type", "class"],
    "binarity": [],
    "spectra": ["n_spectra", "number_of_spectra", "nspec"],
    "in_vincent": ["vincent", "vincent2024"],
}
WORDS = {
    **dict.fromkeys(("binary", "wdms", "1", "1.0", "true", "yes"), POSITIVE),
    **dict.fromkeys(("single", "0", "0.0", "false", "no"), NEGATIVE),
    **dict.fromkeys(("", "unknown", "unlabelled"), UNKNOWN),
}
WHITE_DWARF = re.compile(r"(HOT ?|HE-|ELM-?)?D([ABCHOPQXZ+:?/_\d]|$)|M?WD|PG ?1159|MAGNETIC")
# MWDD writes DA+M, SDSS tables DA_MS, and the SDSS and LAMOST pair catalogues DA/M.
COMPANION = re.compile(r"\+ ?D?[MKGF]|_MS|/D?[MK]")
UNCLASSIFIED = re.compile(r"|\?|UN(K|REL).*")
RULES = {
    "binarity": "binarity flags",
    "spectra": "needing at least one spectrum",
    "in_vincent": "dropping types that rest on one XP spectrum (Vincent et al. 2024)",
}


@dataclass(frozen=True)
class Labels:
    """Sorted ids, each `POSITIVE` or `NEGATIVE`."""

    source_id: np.ndarray
    label: np.ndarray
    # Sources that were classified as something other than a white dwarf.
    contaminants: np.ndarray

    @classmethod
    def read(
        cls, tables: Sequence[TableLike], pair_catalogues: Sequence[TableLike] = ()
    ) -> "Labels":
        """Every source in `pair_catalogues` is a binary. Where tables disagree, binary wins."""
        ids, labels, contaminants = [], [], [np.empty(0, np.int64)]
        for source in tables:
            table = read_table(source, ALIASES, "source_id")
            with naming(table.origin):
                ids.append(table.identifiers("source_id"))
                labels.append(_stated(table) if "label" in table else _from_types(table))
            if "label" not in table:
                types = np.strings.upper(table.text("spectral_type")).tolist()
                classified = np.array([not UNCLASSIFIED.fullmatch(name) for name in types], bool)
                contaminants.append(ids[-1][classified & ~_is_white_dwarf(types)])
                for column, rule in RULES.items():
                    if column not in table:
                        note(f"{table.origin} has no column {column}, so skipped a rule: {rule}")
        for source in pair_catalogues:
            ids.append(read_table(source, ID_ALIASES, "source_id").identifiers("source_id"))
            labels.append(np.full(len(ids[-1]), POSITIVE))
        every_id, every_label = np.concatenate(ids), np.concatenate(labels)
        binaries, singles = (
            np.unique(every_id[(every_label == kind) & (every_id != NO_ID)])
            for kind in (POSITIVE, NEGATIVE)
        )
        if both := len(np.intersect1d(binaries, singles)):
            note(f"{both} sources are listed as both single and binary, and count as binary")
        source_id = np.union1d(binaries, singles)
        label = np.where(np.isin(source_id, binaries), POSITIVE, NEGATIVE)
        others = np.setdiff1d(np.concatenate(contaminants), [NO_ID, *source_id])
        return cls(source_id, label, others)

    def of(self, source_id: np.ndarray) -> np.ndarray:
        return look_up(source_id, self.source_id, self.label, UNKNOWN)


def _stated(table: Columns) -> np.ndarray:
    words = np.strings.lower(table.text("label")).tolist()
    if odd := next((word for word in words if word not in WORDS), None):
        raise InputError(f"label {odd[:40]!r} is neither binary nor single")
    return np.array([WORDS[word] for word in words])


def _is_white_dwarf(types: list[str]) -> np.ndarray:
    return np.array([bool(WHITE_DWARF.match(n)) and "NOTWD" not in n for n in types], bool)


def _from_types(table: Columns) -> np.ndarray:
    """The rules of the paper's section 2.1.1."""
    if "spectral_type" not in table:
        raise InputError("no column label, nor one of spectral types such as spectype")
    types = np.strings.upper(table.text("spectral_type")).tolist()
    binarity = np.strings.upper(table.text("binarity"))
    companion = np.array([bool(COMPANION.search(name)) for name in types])
    anything_else = np.array(["+" in name or "CV" in name for name in types])
    spectra = table.numbers("spectra")
    confirmed = (
        _is_white_dwarf(types) & ~(spectra < 1) & ~(table.flags("in_vincent") & ~(spectra > 1))
    )
    rules = [~confirmed, companion | (binarity == "WDMS"), anything_else | (binarity != "")]
    return np.select(rules, [UNKNOWN, POSITIVE, UNKNOWN], NEGATIVE)
