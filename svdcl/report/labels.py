"""Make the labels of unlike cells show how they differ."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from svdcl import names
from svdcl.config import StreamOptions
from svdcl.options import flag
from svdcl.report.cells import Cell, grouped, spell_value

_IDENTITY = ("dataset", "split", "model", "rule", "memory")
_SIZES = ("buffer", "buffer_total", "budget", "budget_total", "rank")
_OPTIONAL = (*StreamOptions.model_fields, "tricks")  # absent from a config when they are off


def tell_apart(cells: Sequence[Cell]) -> None:
    filled = [cell for cell in cells if cell.config]
    for namesakes in grouped(filled, lambda c: (c.column.dataset, str(c.config.get("image_size")))).values():
        for cell in namesakes if len({cell.data for cell in namesakes}) > 1 else ():
            cell.column = cell.column._replace(dataset=f"{cell.column.dataset} ({cell.data[:6]})")
    # A suite's author has chosen its labels, so there only the cells that share a label are compared.
    for family in grouped(
        filled, lambda cell: cell.label != cell.method and (cell.group, cell.label)
    ).values():
        columns = grouped(family, lambda cell: cell.column).values()
        differing = {key for column in columns for key in _differences(list(map(_chosen, column)), _OPTIONAL)}
        for cell in family:
            written = {names.fold(key) for key in re.findall(r"[:,]\s*([\w-]+)\s*=", cell.method)}
            _append(
                cell, [key for key in _chosen(cell) if key in differing and names.fold(key) not in written]
            )
    for twins in grouped(filled, lambda cell: (cell.column, cell.group, cell.label)).values():
        configs = [cell.config for cell in twins]
        differing = _differences(configs, {key for config in configs for key in config})
        for cell in twins:
            _append(cell, sorted(differing))
    _name_series(filled)


def _name_series(cells: Sequence[Cell]) -> None:
    """A series is a rule and memory at one setting of everything but its size."""
    for name, family in grouped(
        cells, lambda c: "-".join(filter(None, map(c.config.get, ("rule", "memory"))))
    ).items():
        columns = grouped(family, lambda cell: cell.column).values()
        differing = {key for column in columns for key in _differences([c.config for c in column], _OPTIONAL)}
        for cell in family:
            cell.series = name + _spell(cell, sorted(differing - {*_SIZES} & cell.config.keys()))


def _chosen(cell: Cell) -> dict[str, Any]:
    """The settings that a user chose, without those that follow from them."""
    derived = {"buffer", "buffer_total"} if {"budget", "budget_total"} & cell.config.keys() else set()
    if not cell.config.get("tricks") or "tricks" in cell.method:
        derived.add("tricks")
    return {key: value for key, value in cell.config.items() if key not in (*_IDENTITY, *derived)}


def _differences(settings: Sequence[dict[str, Any]], optional: Collection[str]) -> set[str]:
    """Keys with several values. Only for an `optional` key does its absence count as a value."""
    keys = {key for each in settings for key in each}
    return {
        key for key in keys if len({str(s.get(key)) for s in settings if key in s or key in optional}) > 1
    }


def _spell(cell: Cell, keys: Sequence[str]) -> str:
    shown = ", ".join(f"{flag(key)}={spell_value(cell.config.get(key))}" for key in keys)
    return f" ({shown})" if shown else ""


def _append(cell: Cell, keys: Sequence[str]) -> None:
    cell.label += _spell(cell, keys)
