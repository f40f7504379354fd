"""Expand a suite and the flags that narrow or override it into runs, before any training."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from svdcl import names
from svdcl.config import SPLITS
from svdcl.data.load import display_name, identify
from svdcl.errors import BudgetError, InputError, log
from svdcl.experiment.registry import Registry
from svdcl.experiment.resolve import Resolver
from svdcl.experiment.setup import Run, Setup
from svdcl.experiment.suite import AXES, Override, Row, Seeds, Suite, grid, load_suite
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
    readers: dict[str, Callable[[str, Path], Any]] = {
        "dataset": identify,
        "split": lambda name, _: names.match(name, SPLITS, "split"),
        "model": registry.model,
    }
    written = {
        axis: [read(n, suite.folder) for n in suite.axes.get(axis, [AXES[axis]])]
        for axis, read in readers.items()
    }
    asked = {axis: [read(n, Path()) for n in request.axes.get(axis, [])] for axis, read in readers.items()}
    all_rows = suite.rows or [Row(AXES["method"])]
    rows = _choose_rows(registry, all_rows, request.axes.get("method", []), narrowing=bool(suite.rows))
    columns = list(dict.fromkeys(product(*(asked[axis] or written[axis] for axis in readers))))

    def entry(column: tuple[Any, ...], row: Row, cell: str | None) -> Entry:
        dataset, split, model = column
        place = {"dataset": display_name(dataset), "split": split, "model": model[0], "method": row.method}
        return Entry(cell=cell, seeds=seeds.listed(), **place, **row.style.model_dump())

    def covers(override: Override, column: tuple[Any, ...], row: Row) -> bool:
        methods = [registry.method(text) for text in override.where.get("method", [row.method])]
        return registry.method(row.method).is_among(methods) and all(
            value in [read(name, suite.folder) for name in override.where[axis]]
            for (axis, read), value in zip(readers.items(), column, strict=True)
            if axis in override.where
        )

    cells = []
    for column, row in product(columns, rows):
        matching = [override.settings for override in suite.overrides if covers(override, column, row)]
        layers = [*map(resolver.spell, [suite.settings, row.settings, *matching]), flags]
        cells.append((column, row, _without_overridden(layers)))
    _check_size(seeds.seeds * sum(_grid_size(layers) for _, _, layers in cells))

    setups: list[Setup] = []
    entries: list[Entry] = []
    applied: set[str] = set()
    for column, row, layers in cells:
        dataset, split, model = column
        method = registry.method(row.method)
        for point in product(*map(grid, layers)):
            try:
                resolved = resolver.resolve(dataset, model, method, [*point, {"split": split}])
            except InputError as error:
                if not (isinstance(error, BudgetError) and suite.name):
                    raise InputError(f"{row.method}: {error}") from error
                log.warning("%s on %s stays empty: %s", row.method, display_name(dataset), error)
                entries.append(entry(column, row, None))
                applied |= {"budget", "budget_total"}
                continue
            setups.append(resolved.setup)
            entries.append(entry(column, row, resolved.setup.cell))
            applied |= resolved.applied
    if unused := flags.keys() - applied:
        raise InputError(f"--{flag(min(unused))} applies to none of the chosen methods, models and splits")
    narrowed = all(value in written[axis] for axis in readers for value in asked[axis])
    # Listing the suite's own cells first keeps its order, and keeps those not run visibly empty.
    outline = [entry(c, row, None) for c in product(*written.values()) for row in all_rows if narrowed]
    manifest = Manifest(
        format_version=FORMAT_VERSION,
        suite=suite.name or "",
        title=suite.title,
        note=suite.note,
        entries=entries,
    )
    return Plan(setups, seeds.listed(), manifest, outline + entries, resolver)


def _choose_rows(registry: Registry, rows: list[Row], asked: Sequence[str], narrowing: bool) -> list[Row]:
    """`--method` picks a suite's rows by their name and options, and adds a row where none matches."""
    chosen: list[Row] = []
    for text in asked:
        matching = [
            row for row in rows if narrowing and registry.method(row.method).is_among([registry.method(text)])
        ]
        chosen += [row for row in matching or [Row(text.strip())] if row not in chosen]
    return chosen or rows


def _without_overridden(layers: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Drop what a later layer sets again, so that an overridden list does not multiply the grid."""
    return [
        {key: value for key, value in layer.items() if not any(key in later for later in layers[place + 1 :])}
        for place, layer in enumerate(layers)
    ]


def _grid_size(layers: Sequence[dict[str, Any]]) -> int:
    return math.prod(len(list(grid({key: value}))) for layer in layers for key, value in layer.items())


def _check_size(runs: int) -> None:
    if runs > MAX_RUNS:
        raise InputError(
            f"this grid makes {runs:,} runs, and the limit is {MAX_RUNS:,}; split it into several"
        )
