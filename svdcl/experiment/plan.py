"""Expand a suite and the flags that narrow or override it into runs, before any training."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from svdcl.data.load import display_name
from svdcl.errors import BudgetError, InputError, log
from svdcl.experiment.grid import Grid
from svdcl.experiment.registry import Registry
from svdcl.experiment.resolve import Resolver
from svdcl.experiment.setup import Run, Setup
from svdcl.experiment.suite import Seeds, Suite, grid, load_suite
from svdcl.options import flag
from svdcl.records import FORMAT_VERSION, Entry, Manifest

MAX_RUNS = 100_000


@dataclass
class Request:
    config: str | None = None
    axes: dict[str, list[str]] = field(default_factory=dict)  # dataset, split, model and method
    settings: dict[str, Any] = field(default_factory=dict)  # with seeds and first_seed
    plugins: Sequence[Path] = ()
    data_dir: Path | None = None
    offline: bool = False


@dataclass
class Plan:
    setups: list[Setup]
    seeds: list[int]
    manifest: Manifest  # of the cells asked for
    whole_suite: list[Entry]  # those cells, and the ones that flags narrowed away
    resolver: Resolver

    @property
    def runs(self) -> list[Run]:
        """Each configuration once, however many ways it was written."""
        distinct = {setup.cell: setup for setup in reversed(self.setups)}
        return [
            Run(setup, seed) for setup in self.setups if distinct[setup.cell] is setup for seed in self.seeds
        ]


def make_plan(request: Request) -> Plan:
    suite = load_suite(request.config) if request.config else Suite()
    registry = Registry(dict.fromkeys(path.resolve() for path in (*suite.plugins, *request.plugins)))
    resolver = Resolver(registry, request.data_dir, request.offline)
    seeds = Seeds.parse(suite.seeds | request.settings)
    flags = resolver.spell({key: v for key, v in request.settings.items() if key not in Seeds.model_fields})
    table = Grid(suite, request.axes, registry)
    layered = [
        _without_overridden([*map(resolver.spell, table.settings(place)), flags]) for place in table.places
    ]
    _check_size(seeds.seeds * sum(map(_grid_size, layered)))
    setups, entries, applied = [], [], set[str]()
    for place, layers in zip(table.places, layered, strict=True):
        method = registry.method(place.row.method)
        for point in product(*map(grid, layers)):
            try:
                resolved = resolver.resolve(
                    place.dataset, place.model, method, [*point, {"split": place.split}]
                )
            except BudgetError as error:
                if not suite.name:
                    raise InputError(f"{method.text}: {error}") from error
                log.warning("%s on %s stays empty: %s", method.text, display_name(place.dataset), error)
                entries.append(place.entry(None, seeds.listed()))
                applied |= {"budget", "budget_total"}
            else:
                setups.append(resolved.setup)
                entries.append(place.entry(resolved.setup.cell, seeds.listed()))
                applied |= resolved.applied
    if unused := flags.keys() - applied:
        raise InputError(f"--{flag(min(unused))} applies to none of the chosen methods, models and splits")
    manifest = Manifest(
        format_version=FORMAT_VERSION,
        suite=suite.name or "",
        title=suite.title,
        note=suite.note,
        entries=entries,
    )
    outline = [place.entry(None, []) for place in table.outline]
    return Plan(setups, seeds.listed(), manifest, outline + entries, resolver)


def _without_overridden(layers: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Drop what a later layer sets again, so that an overridden list does not multiply the grid."""
    return [
        {key: value for key, value in layer.items() if not any(key in later for later in layers[place + 1 :])}
        for place, layer in enumerate(layers)
    ]


def _grid_size(layers: Sequence[dict[str, Any]]) -> int:
    return math.prod(len(list(grid({key: value}))) for layer in layers for key, value in layer.items())


def _check_size(runs: int) -> None:
    if not runs:
        raise InputError("no row of this suite is for the chosen data sets, splits and models")
    if runs > MAX_RUNS:
        raise InputError(
            f"this grid makes {runs:,} runs, and the limit is {MAX_RUNS:,}; split it into several"
        )
