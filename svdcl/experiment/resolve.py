"""Work out one cell's effective settings from its method and its layers of settings, or refuse it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import torch

from svdcl import names
from svdcl.batch import Layout
from svdcl.config import Protocol, StreamOptions
from svdcl.data.dataset import DataSource
from svdcl.data.load import load_dataset
from svdcl.data.splits import applicable
from svdcl.data.stream import Stream
from svdcl.errors import BudgetError, InputError
from svdcl.experiment.code import Code, fingerprint
from svdcl.experiment.compatibility import check_protocol, choose_memory, choose_tricks, remembers
from svdcl.experiment.registry import Method, Registry
from svdcl.experiment.setup import Setup
from svdcl.experiment.suite import STRUCTURE
from svdcl.memories.base import Memory
from svdcl.memories.raw import DEFAULT_TOTAL
from svdcl.models.build import MODEL_DEFAULTS, build_module, is_factored
from svdcl.options import Options, flag

Settings = Mapping[str, object]
SIZES = ("buffer", "buffer_total", "budget", "budget_total")
CORRECTION_BUFFER = 500  # kept for BiC alone, by a rule that replays nothing
DEFAULT_ELRD_RATIO = 6.0


@dataclass(frozen=True)
class Resolved:
    setup: Setup
    applied: frozenset[str]  # the settings that have a meaning for it


class Resolver:
    """Loads each data set and tries each model once, however many cells use them."""

    def __init__(self, registry: Registry, data_dir: Path | None, offline: bool) -> None:
        self.registry, self.data_dir, self.offline = registry, data_dir, offline
        self.dataset = cache(load_dataset)
        self._stream = cache(lambda source, options: Stream(self.dataset(source), options))
        self._fingerprint = cache(fingerprint)
        self._try_model = cache(_try_model)
        codes = [*registry.rules.values(), *registry.memories.values()]
        owners: list[Any] = [StreamOptions, Protocol, *(code.load().Options for code in codes)]
        self._known = {flag(key): key for owner in owners for key in owner.model_fields}

    def spell(self, settings: Settings) -> dict[str, object]:
        """Give each key its own spelling, and refuse an unknown one with the nearest."""
        spelled = {names.match(key, [*self._known, *STRUCTURE], "option"): v for key, v in settings.items()}
        if misplaced := spelled.keys() - self._known:
            raise InputError(f"{min(misplaced)} cannot be set here")
        return {self._known[key]: value for key, value in spelled.items()}

    def resolve(
        self, dataset: str, model: tuple[str, Code], method: Method, layers: Sequence[Settings]
    ) -> Resolved:
        """Later layers override earlier ones, and the method's own options override them all."""
        layers = [MODEL_DEFAULTS.get(model[0], {}), *layers, self.spell(method.options)]
        options = applicable(StreamOptions.parse(_merged(layers)))
        source = DataSource(dataset, self.data_dir, self.offline, options.image_size)
        stream = self._stream(source, options)
        try:
            return self._resolve_method(source, stream, model, method, layers)
        except BudgetError:
            raise
        except InputError as error:
            raise InputError(f"{method.text}: {error}") from error

    def _resolve_method(
        self,
        source: DataSource,
        stream: Stream,
        model: tuple[str, Code],
        method: Method,
        layers: Sequence[Settings],
    ) -> Resolved:
        options, own, values = stream.options, layers[-1], _merged(layers)
        rule_code = self.registry.rules[method.rule]
        rule = rule_code.load()
        layout = replace(stream.layout, logits=rule.stores_logits)
        protocol = _protocol(values, method, model[0])
        check_protocol(method, rule, protocol, options, layout, model[0])
        memory_name, memory = choose_memory(
            self.registry, method, rule, protocol, options, _size(layers, SIZES)
        )
        settings = (
            _dump(options.replace(tasks=layout.tasks)) | _dump(protocol) | _dump(rule.Options.parse(values))
        )
        applied = set(settings)
        if memory:
            default: Settings = {}
            if memory_name == "raw" and options.class_incremental:
                default = {"buffer_total": DEFAULT_TOTAL if remembers(rule) else CORRECTION_BUFFER}
            memory_settings, memory_keys = _memory_settings(memory.load(), [default, *layers], layout)
            settings, applied = settings | memory_settings, applied | memory_keys
        if stray := own.keys() - applied:
            raise InputError(f"the option {flag(min(stray))} has no meaning here")
        identity = {"dataset": stream.dataset.name, "model": model[0], "rule": method.rule}
        shape = Protocol(hidden=protocol.hidden, precision=protocol.precision)
        setup = Setup(
            method=method.text,
            config=identity | ({"memory": memory_name} if memory else {}) | settings,
            source=source,
            stream=options,
            protocol=protocol,
            model=model[1],
            rule=rule_code,
            memory=memory,
            data_fingerprint=stream.dataset.fingerprint,
            code_fingerprint=self._fingerprint(model[1], rule_code, memory),
            layout=layout,
            train_examples=sum(stream.sizes),
            test_examples=sum(stream.test_sizes),
            factored=self._try_model(model[1], stream.layout, shape),
        )
        return Resolved(setup, frozenset(applied))


def _merged(layers: Sequence[Settings]) -> dict[str, object]:
    return {key: value for layer in layers for key, value in layer.items()}


def _dump(options: Options) -> dict[str, Any]:
    return options.model_dump(mode="json", exclude_none=True)


def _protocol(values: Settings, method: Method, model: str) -> Protocol:
    """Settings that have no effect are dropped, so that they cannot make two cells of one."""
    protocol = Protocol.parse(values)
    tricks = choose_tricks(method, protocol)
    return protocol.replace(
        tricks=tricks,
        elrd_ratio=(protocol.elrd_ratio or DEFAULT_ELRD_RATIO) if "elrd" in tricks else None,
        hidden=protocol.hidden if model == "mlp" else None,
    )


def _memory_settings(
    kind: type[Memory[Any]], layers: Sequence[Settings], layout: Layout
) -> tuple[dict[str, Any], set[str]]:
    """The memory's effective options, and which of the user's keys went into them."""
    size = _size(layers, [key for key in SIZES if key in kind.Options.model_fields])
    asked = kind.Options.parse(
        {key: value for key, value in _merged(layers).items() if key not in SIZES} | size
    )
    settings = _dump(kind.resolve(asked, layout))
    matched = isinstance(getattr(asked, "buffer", None), str)
    switched_off = {key for key, value in asked if value == 0}
    return settings, settings.keys() - SIZES | size.keys() | switched_off | ({"rank"} if matched else set())


def _size(layers: Sequence[Settings], accepted: Sequence[str]) -> dict[str, object]:
    """A memory has one size: the first that it accepts, from the last layer that gives one."""
    return next(({key: layer[key]} for layer in reversed(layers) for key in accepted if key in layer), {})


def _try_model(model: Code, layout: Layout, protocol: Protocol) -> bool:
    """Refuse a model that does not fit the data; say whether it takes the factored path."""
    factory: Any = model.load()
    try:
        module = build_module(factory, layout, protocol, seed=0).eval()
        with torch.no_grad():
            shape = tuple(module(torch.zeros(2, *layout.shape)).shape)
    except Exception as error:
        raise InputError(
            f"the model {model.attribute}(shape, classes) fails on inputs of shape {layout.shape}: "
            f"{type(error).__name__}: {error}"
        ) from error
    if shape != (2, layout.classes):
        raise InputError(
            f"the model gives logits of shape {shape} for 2 inputs; expected (2, {layout.classes})"
        )
    if not any(parameter.requires_grad for parameter in module.parameters()):
        raise InputError("the model has no trainable parameters")
    return is_factored(module, protocol)
