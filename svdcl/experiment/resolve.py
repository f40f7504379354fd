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
from svdcl.errors import InputError
from svdcl.experiment.code import Code, fingerprint
from svdcl.experiment.compatibility import check_protocol, choose_memory, choose_tricks
from svdcl.experiment.registry import Method, Registry
from svdcl.experiment.setup import Setup
from svdcl.models.build import MODEL_DEFAULTS, build_module, is_factored
from svdcl.options import flag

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
        """Give each key its own spelling, and refuse unknown ones."""
        return {
            self._known[names.match(key, self._known, "option")]: value for key, value in settings.items()
        }

    def resolve(
        self, dataset: str, model: tuple[str, Code], method: Method, layers: Sequence[Settings]
    ) -> Resolved:
        """Later layers override earlier ones, and the method's own options override them all."""
        own = self.spell(method.options)
        layers = [MODEL_DEFAULTS.get(model[0], {}), *layers, own]
        values = {key: value for layer in layers for key, value in layer.items()}
        options = applicable(StreamOptions.parse(values))
        source = DataSource(dataset, self.data_dir, self.offline, options.image_size)
        stream = self._stream(source, options)
        rule = self.registry.rules[method.rule].load()
        layout = replace(stream.layout, logits=rule.stores_logits)
        protocol = Protocol.parse(values)
        tricks = choose_tricks(method, protocol)
        protocol = protocol.replace(
            tricks=tricks,
            elrd_ratio=(protocol.elrd_ratio or DEFAULT_ELRD_RATIO) if "elrd" in tricks else None,
            hidden=protocol.hidden if model[0] == "mlp" else None,
        )
        check_protocol(method, rule, protocol, options, layout, model[0])
        if options.class_incremental and "buffer" in own | _size(layers, SIZES):
            raise InputError("Class-IL keeps one buffer for the whole stream; give buffer-total, not buffer")
        memory_name, memory = choose_memory(
            self.registry, method, rule, protocol, options, _size(layers, SIZES)
        )
        settings = (
            options.model_dump(mode="json") | {"tasks": layout.tasks} | protocol.model_dump(mode="json")
        )
        settings |= rule.Options.parse(values).model_dump(mode="json")
        applied = {key for key, value in settings.items() if value is not None}
        if memory:
            kind = memory.load()
            size = _size(layers, [key for key in SIZES if key in kind.Options.model_fields])
            if memory_name == "raw" and not size and options.class_incremental:
                size = {"buffer_total": 200 if rule.draws or rule.buffer else CORRECTION_BUFFER}
            asked = kind.Options.parse({key: v for key, v in values.items() if key not in SIZES} | size)
            resolved = kind.resolve(asked, layout).model_dump(mode="json")
            settings |= resolved
            applied |= {key for key, value in resolved.items() if value is not None and key not in SIZES}
            applied |= {*size, *(["rank"] if isinstance(getattr(asked, "buffer", None), str) else [])}
        if stray := own.keys() - applied:
            raise InputError(f"the option {flag(min(stray))} has no meaning here")
        identity = {
            "dataset": stream.dataset.name,
            "model": model[0],
            "rule": method.rule,
            "memory": memory_name,
        }
        frozen = memory is None or memory_name != "raw" or memory.attribute == "TaskBuffer"
        factored = self._try_model(
            model[1], stream.layout, protocol.replace(lr=1, tricks=(), elrd_ratio=None)
        )
        setup = Setup(
            method=method.text,
            config={key: value for key, value in (identity | settings).items() if value is not None},
            source=source,
            stream=options,
            protocol=protocol,
            model=model[1],
            rule=self.registry.rules[method.rule],
            memory=memory,
            data_fingerprint=stream.dataset.fingerprint,
            code_fingerprint=self._fingerprint(model[1], self.registry.rules[method.rule], memory),
            layout=layout,
            train_examples=sum(stream.sizes),
            test_examples=sum(stream.test_sizes),
            stackable=factored
            and frozen
            and rule.static
            and protocol.optimizer == "sgd"
            and not {"bic", "cbic"} & {*tricks},
        )
        return Resolved(setup, frozenset(applied))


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
