"""Figures beside their targets, in Markdown."""

from tabulate import tabulate


def _judged(value, target, met, sign):
    return f"{value:.2f}" + (
        "" if target is None else f" ({sign} {target:g})" if met else f" (**missed** {target:g})"
    )


def at_least(value, target):
    return _judged(value, target, target is None or value >= target, "≥")


def at_most(value, target):
    return _judged(value, target, target is None or value <= target, "≤")


def table(header, rows):
    return tabulate(list(rows), header, "pipe", disable_numparse=True)
