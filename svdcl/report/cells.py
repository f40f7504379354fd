"""Gather records into table cells; unlike runs are never pooled."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from svdcl import names
from svdcl.errors import InputError, log
from svdcl.records import Entry, Manifest, Record, Results

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


class Column(NamedTuple):
    dataset: str
    split: str
    model: str


@dataclass
class Cell:
    key: str | None
    column: Column
    method: str
    label: str
    group: str | None = None
    reference: bool = False
    config: dict[str, Any] = field(default_factory=dict)
    data: str = ""  # its fingerprint
    records: list[Record] = field(default_factory=list)  # the finished ones, by seed
    failures: list[Record] = field(default_factory=list)
    missing: list[int] = field(default_factory=list)  # seeds that failed, or were asked for and not run
    series: str = ""  # the method without its size, for a line of accuracy against bytes

    @property
    def bytes_per_task(self) -> int | None:
        return max((record.bytes_per_task for record in self.records), default=None)

    @property
    def bytes_total(self) -> int | None:
        return max((record.bytes_total for record in self.records), default=None)


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def choose_manifest(results: Results, suite: str | None) -> Manifest | None:
    """The named suite's layout, or the only one's, merged over the commands that ran parts of it."""
    suites = grouped(results.manifests, lambda manifest: manifest.suite)
    if suite is not None and not suites:
        raise InputError(f"these results hold no suite, so none named '{suite}'")
    if suite is None and len(suites) != 1:
        if suites:
            log.info("showing all runs; --suite lays out one of %s", ", ".join(suites))
        return None
    parts = suites[names.match(suite, suites, "suite")] if suite else results.manifests
    entries = [entry for part in parts for entry in part.entries]
    return parts[-1].model_copy(update={"entries": entries})


def gather(results: Results, manifest: Manifest | None = None, others: bool = True) -> list[Cell]:
    """The manifest's cells in its order, and then, if asked for, the `others` that have records."""
    by_cell = grouped(results.records, lambda record: record.cell)
    cells = []
    for place in grouped(manifest.entries if manifest else [], _place).values():
        # An entry without a cell only holds the place, unless nothing has filled it.
        filled = [entry for entry in place if entry.cell] or place[:1]
        for key, entries in grouped(filled, lambda entry: entry.cell).items():
            entry = entries[-1]
            column = Column(entry.dataset, entry.split, entry.model)
            cell = Cell(key, column, entry.method, entry.label or entry.method, entry.group, entry.reference)
            cells.append(_fill(cell, by_cell.get(key or "", []), {seed for e in entries for seed in e.seeds}))
    placed = {cell.key for cell in cells}
    loose = []
    for key, records in by_cell.items():
        if others and key not in placed:
            newest = max(records, key=lambda record: record.finished)
            column = Column(*(newest.config[name] for name in Column._fields))
            loose.append(_fill(Cell(key, column, newest.method, newest.method), records, set()))
    loose.sort(key=lambda cell: (cell.column, cell.data, _natural(cell.method), _natural(str(cell.config))))
    return cells + loose


def _place(entry: Entry) -> object:
    return entry.dataset, entry.split, entry.model, entry.method, entry.label, entry.group


def _natural(text: str) -> list[object]:
    return [
        float(piece) if place % 2 else piece for place, piece in enumerate(re.split(r"(\d+\.?\d*)", text))
    ]


def _fill(cell: Cell, records: Sequence[Record], expected: set[int]) -> Cell:
    if not records:
        return cell
    newest = max(records, key=lambda record: record.finished)
    current = [record for record in records if record.code_fingerprint == newest.code_fingerprint]
    latest = {record.seed: record for record in sorted(current, key=lambda r: (r.error is None, r.finished))}
    if older := sorted({record.seed for record in records} - latest.keys()):
        log.warning("%s: left out seeds %s, which older training code made", cell.method, spell_value(older))
    cell.config, cell.data = newest.config, newest.data_fingerprint
    cell.records = [record for _, record in sorted(latest.items()) if record.error is None]
    cell.failures = [record for record in latest.values() if record.error]
    cell.missing = sorted((expected | latest.keys()) - {record.seed for record in cell.records})
    return cell


def spell_value(value: object) -> str:
    if isinstance(value, list):
        separator = "/" if value and isinstance(value[0], list) else ","
        return separator.join(map(spell_value, value)) or "none"
    return "none" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)
