"""Score each cell, test it against its group's best, and decide what is bold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from pydantic import Field

from svdcl import names
from svdcl.errors import InputError, log
from svdcl.options import Options
from svdcl.records import Manifest, Results
from svdcl.report.cells import Cell, choose_manifest, gather, grouped
from svdcl.report.labels import tell_apart
from svdcl.report.metrics import Metric, choose_metric
from svdcl.report.published import Published, published_score
from svdcl.report.significance import holm, p_value, variance

_SCORED_ON = ("tasks", "test_size", "validation", "image_size", "angles", "class_groups", "class_order")
_METHOD = ("rule", "memory", "tricks", "buffer", "buffer_total", "budget", "budget_total", "rank")


class CompareOptions(Options):
    metric: str | None = None
    alpha: float = Field(0.01, gt=0, lt=1)
    paired: bool = False
    holm: bool = False
    against: str | None = None
    suite: str | None = None
    best: bool = False
    published: bool = False

    @property
    def test_name(self) -> str:
        return (
            f"two-sided {'paired' if self.paired else 'Welch'} t-test" + " with Holm's correction" * self.holm
        )


@dataclass
class Scored:
    cell: Cell
    metric: Metric
    compared_with: str | None = None
    p_value: float | None = None
    bold: bool = False
    published: Published | None = None

    @cached_property
    def scores(self) -> dict[int, float]:
        values = {record.seed: self.metric.of(record) for record in self.cell.records}
        return {seed: value for seed, value in values.items() if value is not None}

    @property
    def mean(self) -> float | None:
        return fmean(self.scores.values()) if self.scores else None

    @property
    def std(self) -> float | None:
        return math.sqrt(variance(list(self.scores.values()))) if len(self.scores) > 1 else None

    @property
    def merit(self) -> float:
        return -math.inf if self.mean is None else self.metric.sign * self.mean

    def as_dict(self) -> dict[str, Any]:
        cell = self.cell
        row = cell.column._asdict() | {
            "method": cell.method,
            "label": cell.label,
            "group": cell.group,
            "reference": cell.reference,
            "metric": self.metric.name,
            "settings": {key: value for key, value in cell.config.items() if key not in cell.column._fields},
            "seeds": list(self.scores),
            "missing_seeds": cell.missing,
            "values": list(self.scores.values()),
            "mean": self.mean,
            "std": self.std,
            "bytes_per_task": cell.bytes_per_task,
            "bytes_total": cell.bytes_total,
            "compared_with": self.compared_with,
            "p_value": self.p_value,
            "bold": self.bold,
        }
        if self.published:
            row |= {"published": self.published.mean, "difference": self.difference}
        return row

    @property
    def difference(self) -> float | None:
        return self.mean - self.published.mean if self.published and self.mean is not None else None


@dataclass
class Comparison:
    scored: list[Scored]
    options: CompareOptions
    manifest: Manifest | None


def compare(results: Results, options: CompareOptions) -> Comparison:
    manifest = choose_manifest(results, options.suite)
    cells = gather(results, manifest, others=options.suite is None)
    if not cells:
        raise InputError("there are no records here; `svdcl run --out` writes them")
    tell_apart(cells)
    scored = [Scored(cell, choose_metric(options.metric, cell.column.split)) for cell in cells]
    if options.best:
        scored = _best_settings(scored)
    filled = [each for each in scored if each.scores]
    if options.against:
        names.match(options.against, {text for each in filled for text in _names_of(each)}, "method")
    for rivals in grouped(filled, _arena).values():
        _contest(rivals, options)
    if options.published:
        for each in scored:
            each.published = published_score(each.cell, each.metric)
        if not any(each.published for each in scored):
            log.warning("neither paper reports these cells in this metric")
    return Comparison(scored, options, manifest)


def _arena(scored: Scored) -> object:
    """Only cells that were scored on the same examples can be tested against each other."""
    return scored.cell.column, repr([scored.cell.config.get(key) for key in _SCORED_ON])


def _names_of(scored: Scored) -> tuple[str, str]:
    return scored.cell.method, scored.cell.label


def _contest(column: Sequence[Scored], options: CompareOptions) -> None:
    competing = [each for each in column if not each.cell.reference]
    for group in grouped(competing, lambda each: each.cell.group).values():
        best = max(group, key=lambda each: each.merit)
        _test(group, best, options)
        for each in group:
            tied = each.merit == best.merit or (each.p_value is not None and each.p_value >= options.alpha)
            each.bold = tied and len(group) > 1
    if options.against:
        named = [each for each in column if names.find(options.against, _names_of(each))]
        for group in grouped(column, lambda each: each.cell.group).values():
            anchors = [each for each in named if each.cell.group == group[0].cell.group] or named
            if len({each.cell.key for each in anchors}) > 1:
                labels = " | ".join(each.cell.label for each in anchors)
                raise InputError(f"--against {options.against} fits several rows; give one label of {labels}")
            _test(group, anchors[0] if anchors else None, options)


def _test(cells: Sequence[Scored], anchor: Scored | None, options: CompareOptions) -> None:
    for each in cells:
        each.compared_with = each.p_value = None
        if anchor and each is not anchor:
            each.compared_with = anchor.cell.method
            each.p_value = p_value(each.scores, anchor.scores, options.paired)
    if options.holm:
        for each, adjusted in zip(cells, holm([each.p_value for each in cells]), strict=True):
            each.p_value = adjusted


def _best_settings(scored: Sequence[Scored]) -> list[Scored]:
    """Each method's best cell at each memory size. One that failed on a seed loses to one that did not."""
    held_out = [each for each in scored if "validation" in each.cell.config]
    if not held_out:
        raise InputError("--best never tunes on the test set; make the runs with --validation 0.1")
    methods = grouped(
        held_out, lambda each: (_arena(each), repr([each.cell.config.get(key) for key in _METHOD]))
    )
    return [max(rivals, key=lambda each: (not each.cell.missing, each.merit)) for rivals in methods.values()]
