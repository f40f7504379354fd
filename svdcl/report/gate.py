"""The CI gate: has any cell of a baseline got worse, grown, or gone?"""

from dataclasses import dataclass
from typing import Any

from svdcl.errors import InputError
from svdcl.records import Results
from svdcl.report.cells import gather
from svdcl.report.comparison import CompareOptions, Scored, compare
from svdcl.report.layout import spell_p, spell_score
from svdcl.report.significance import holm, p_value
from svdcl.report.table import Table, Text

BYTES_GROWTH = 0.05


@dataclass
class Check:
    old: Scored
    new: Scored | None
    p_value: float | None = None
    problem: str | None = None

    @property
    def change(self) -> float | None:
        if self.new is None or self.new.mean is None or self.old.mean is None:
            return None
        return self.new.mean - self.old.mean

    def as_dict(self) -> dict[str, Any]:
        empty: dict[str, Any] = {
            "seeds": [],
            "values": [],
            "mean": None,
            "std": None,
            "bytes_per_task": None,
            "bytes_total": None,
        }
        return (self.new.as_dict() if self.new else self.old.as_dict() | empty) | {
            "compared_with": "baseline",
            "p_value": self.p_value,
            "bold": False,
            "baseline_mean": self.old.mean,
            "baseline_bytes_total": self.old.cell.bytes_total,
            "change": self.change,
            "regression": self.problem,
        }


def gate(new: Results, old: Results, options: CompareOptions, tolerance: float) -> list[Check]:
    """One check per baseline cell. Cells are matched by settings and data, whatever code made them."""
    if not tolerance >= 0:
        raise InputError("--tolerance must be zero or more")
    if not old.records:
        raise InputError("the baseline holds no records")
    current = {cell.key: cell for cell in gather(new)}
    checks = []
    for before in compare(old, options).scored:
        if before.cell.config:
            after = Scored(current[before.cell.key], before.metric) if before.cell.key in current else None
            checks.append(
                Check(before, after, p_value(after.scores, before.scores, options.paired) if after else None)
            )
    if options.holm:
        for check, adjusted in zip(checks, holm([check.p_value for check in checks]), strict=True):
            check.p_value = adjusted
    for check in checks:
        check.problem = _problem(check, options.alpha, tolerance)
    return checks


def _problem(check: Check, alpha: float, tolerance: float) -> str | None:
    if check.new is None:
        return "missing"
    if check.new.cell.missing:
        return "failed"
    loss = -(check.change or 0) * check.old.metric.sign
    if loss > tolerance + 1e-12 and (check.p_value is None or check.p_value < alpha):
        return "worse"
    for size in ("bytes_total", "bytes_per_task"):
        before = getattr(check.old.cell, size)
        if before is not None and getattr(check.new.cell, size) > before * (1 + BYTES_GROWTH):
            return "more bytes"
    return None


def tabulate_checks(checks: list[Check], options: CompareOptions, tolerance: float) -> Table:
    def row(check: Check) -> list[Text]:
        old, new = check.old, check.new
        sizes = dict.fromkeys(
            f"{each.cell.bytes_total:,}" for each in (old, new) if each and each.cell.records
        )
        texts = [
            ", ".join(old.cell.column),
            old.cell.label,
            spell_score(old),
            spell_score(new) if new else "–",
            "" if check.change is None else f"{check.change:+z.{old.metric.digits}f}",
            spell_p(check.p_value),
            " to ".join(sizes),
        ]
        return [*map(Text, texts), Text(check.problem or "ok", bold=bool(check.problem))]

    failed = sum(bool(check.problem) for check in checks)
    verdict = (
        f"FAILED: {failed} of {len(checks)} cells regressed."
        if failed
        else f"Passed: all {len(checks)} cells."
    )
    metrics = " or ".join(dict.fromkeys(check.old.metric.title.lower() for check in checks))
    rule = (
        f"A cell fails if its {metrics} is worse by over {tolerance:g} at p < {options.alpha:g} "
        f"({options.test_name}; by the tolerance alone with one seed), if its bytes grow by over "
        f"{BYTES_GROWTH:.0%}, or if it is missing or has a failed run."
    )
    header = ["Data", "Method", "Baseline", "New", "Change", "p", "Bytes", "Verdict"]
    return Table(header, [list(map(row, checks))], f"{verdict} {rule}", left_aligned=2)
