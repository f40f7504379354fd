"""Fit a cell to the outline of its data: work its sizes out, and refuse what the data rules out."""

import inspect
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import Any

import torch

from svdcl import limits
from svdcl.batch import Layout
from svdcl.data.dataset import Outline
from svdcl.data.splits import flat_features, layout_of, make_tasks
from svdcl.errors import BudgetError, InputError
from svdcl.memories.base import TaskMemory
from svdcl.models.architectures import MODELS
from svdcl.models.build import build_module, is_factored
from svdcl.plan.cell import Cell, Part, ReadyCell
from svdcl.plan.registry import Registry
from svdcl.plugins.code import Code, digest
from svdcl.plugins.objects import Contents
from svdcl.plugins.workspace import Workspace, describe
from svdcl.seeding import seeded
from svdcl.settings.protocol import Protocol
from svdcl.settings.stream import StreamOptions

ROW_MULTIPLICATIONS = 6e5  # in training the MLP on one example


class Fitter:
    """Makes each stream's tasks and tries each model once, however many cells use them."""

    def __init__(self, registry: Registry) -> None:
        self._load = registry.load
        self._measure = cache(_measure)
        self._try_model = cache(_try_model)

    def fit(self, cell: Cell, outline: Outline) -> ReadyCell:
        layout, train, test = self._measure(outline, cell.stream)
        if cell.pretrained and cell.pretrained.frozen:
            layout = replace(layout, shape=(cell.pretrained.width,), dtype=torch.float32)
        layout = replace(layout, logits=getattr(self._load(cell.learner.code), "stores_logits", False))
        try:
            fitted: dict[str, Any] = (
                vars(cell)
                | self._gradient_traits(cell, layout, train)
                | {"memory": self._sized(cell.memory, layout)}
            )
            if cell.protocol is None:
                fitted["learner"] = self._sized(cell.learner, layout)
                kind, scored = self._load(cell.learner.code), test * (layout.tasks + 1) // 2
                options = kind.Options.parse(cell.learner.options)
                fitted["work"] = kind.multiplications(options, layout, train, scored)
        except BudgetError:
            raise
        except InputError as error:
            raise InputError(f"{cell.method}: {error}") from error
        data: dict[str, Any] = {
            "dataset": outline.name,
            "data_fingerprint": outline.fingerprint,
            "layout": layout,
        }
        return ReadyCell(**fitted | data, train_examples=train, test_examples=test)

    def _sized(self, memory: Part | None, layout: Layout) -> Part | None:
        if memory is None:
            return None
        kind = self._load(memory.code)
        return replace(memory, options=kind.resolve(kind.Options.parse(memory.options), layout).dump())

    def _gradient_traits(self, cell: Cell, layout: Layout, examples: int) -> dict[str, Any]:
        protocol, model, rule = cell.protocol, cell.model, self._load(cell.learner.code)
        if not (protocol and model):
            return {}
        if protocol.augment != "none" and not layout.is_image:
            raise InputError("flat features cannot be cropped or flipped")
        if cell.pretrained and not cell.pretrained.frozen:
            model, factored, probe = (
                replace(model, code=replace(model.code, arguments=(cell.pretrained,))),
                False,
                "",
            )
        elif model.code.built_in:
            factored, probe = _check_architecture(model.name, layout, protocol), ""
        else:
            shape = Protocol(init=protocol.init, precision=protocol.precision)
            factored, probe = self._try_model(model.name, model.code, replace(layout, logits=False), shape)
        frozen = cell.memory is None or issubclass(self._load(cell.memory.code), TaskMemory)
        replayed = rule.draws * cell.learner.options.get("replay_size", 0)
        return {
            "work": ROW_MULTIPLICATIONS * examples * protocol.epochs * (1 + replayed / protocol.batch_size),
            "replayed": replayed,
            "model": model,
            "factored": factored,
            "stackable": factored
            and frozen
            and rule.static
            and protocol.optimizer == "sgd"
            and not protocol.corrected,
            "probe": probe,
        }


def _measure(outline: Outline, options: StreamOptions) -> tuple[Layout, int, int]:
    """The layout, and about how many examples all the tasks train on and are scored on."""
    if options.split == "rotation" and len(outline.shape) != 3:
        raise flat_features(outline.name)
    tasks, held = make_tasks(outline, options), options.validation or 0
    train, test = 0.0, 0.0
    for task in tasks:
        rows = slice(None) if task.domain is None else [task.domain]
        given, scored = (
            counts[rows][:, list(task.labels)].sum() for counts in (outline.train_counts, outline.test_counts)
        )
        train += min(given * (1 - held), options.train_size or given)
        test += min(given * held or scored, options.test_size or given + scored)
    return layout_of(outline, tasks), round(train), round(test)


def _check_architecture(name: str, layout: Layout, protocol: Protocol) -> bool:
    """Says whether it takes the factored path."""
    if MODELS[name].needs_images and not layout.is_image:
        raise InputError(f"the {name} model needs images, not flat features")
    weights = sum(a * b for a, b in pairwise([layout.pixels, *(protocol.hidden or ()), layout.classes]))
    if protocol.hidden and weights > limits.WEIGHTS:
        raise InputError(f"this MLP would have {weights:,} weights, and the limit is {limits.WEIGHTS:,}")
    return not MODELS[name].needs_images and protocol.precision == "float32" and protocol.head == "linear"


def _try_model(name: str, code: Code, layout: Layout, protocol: Protocol) -> tuple[bool, str]:
    """Whether a user's model takes the factored path, and a hash of its weights and of all that it read."""
    workspace = Workspace({f"model:{name}": code})
    with seeded(0, "import"), workspace.active():
        factory = workspace.load(code)
        try:
            inspect.signature(factory).bind(layout.shape, layout.classes)
        except TypeError:
            raise InputError(
                f"the model {name} must take (shape, classes); wrap it in a function that does"
            ) from None
        try:
            module, again = (build_module(factory, layout, protocol, seed=0) for _ in range(2))
            weights = Contents().of(module.state_dict())
            with torch.no_grad():
                shape = tuple(module.eval()(torch.zeros(2, *layout.shape)).shape)
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"the model {name} fails on inputs of shape {layout.shape}: {describe(error)}"
            ) from error
    trained = {parameter for parameter in module.parameters() if parameter.requires_grad}
    if shape != (2, layout.classes):
        raise InputError(
            f"the model gives logits of shape {shape} for 2 inputs; expected (2, {layout.classes})"
        )
    if not trained:
        raise InputError("the model has no trainable parameters")
    if trained & set(again.parameters()):
        raise InputError(f"the model {name} must build new layers at each call, and not share trained ones")
    return is_factored(module, protocol), digest(weights, sorted(workspace.usage.used.values()))
