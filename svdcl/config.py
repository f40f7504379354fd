"""The protocol: the settings that every run has, whatever its rule and memory."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from svdcl import names
from svdcl.options import Options

SPLITS = {
    "rotation": "Domain-IL: the whole set, turned a further 20° clockwise in each task",
    "class": "Domain-IL: two classes per task, labelled by parity on one two-way head",
    "permutation": "Domain-IL: the whole set, with its inputs shuffled anew in each task",
    "domains": "Domain-IL: one task for each of the data's own domains",
    "class-il": "Class-IL: new classes in each task, on one head over all classes",
}
TRICKS = {
    "iba": "independent buffer augmentation",
    "bic": "bias correction of the last task's logits",
    "cbic": "complete bias correction: one offset per task",
    "elrd": "exponential decay of the learning rate",
    "brs": "balanced reservoir sampling",
    "lars": "loss-aware reservoir sampling",
}
MAX_TASKS = 1000


def _choice(kind: str, *known: str, **aliases: str) -> BeforeValidator:
    def choose(value: object) -> str:
        alias = names.find(str(value), aliases)
        return aliases[alias] if alias else names.match(str(value), known, kind)

    return BeforeValidator(choose)


def _items(value: object) -> object:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",")]
    return [value] if isinstance(value, int | float) else value


def _size(value: object) -> object:
    sides = re.split(r"[x,]", value.lower()) if isinstance(value, str) else _items(value)
    return sides * 2 if isinstance(sides, list) and len(sides) == 1 else sides


def _groups(value: object) -> object:
    groups = value.split("/") if isinstance(value, str) else value
    if not isinstance(groups, list | tuple):
        return groups
    parts = map(_items, groups)
    return [list(map(str, part)) if isinstance(part, list | tuple) else part for part in parts]


def _tricks(value: object) -> tuple[str, ...]:
    listed = value if isinstance(value, list | tuple) else re.split(r"[+,]", str(value))
    chosen = {names.match(str(trick), [*TRICKS, "none"], "trick") for trick in listed}
    if {"bic", "cbic"} <= chosen:
        raise ValueError("CBiC replaces BiC, so give one of them")
    if "lars" in chosen:
        chosen.discard("brs")  # LARS balances the classes itself
    return tuple(trick for trick in TRICKS if trick in chosen)


Widths = Annotated[tuple[PositiveInt, ...], BeforeValidator(_items), Field(min_length=1)]
Angles = Annotated[tuple[float, ...], BeforeValidator(_items), Field(min_length=1)]
ImageSize = Annotated[tuple[PositiveInt, PositiveInt], BeforeValidator(_size)]
Groups = Annotated[tuple[tuple[str, ...], ...], BeforeValidator(_groups), Field(min_length=1)]


class StreamOptions(Options):
    """What turns a data set into tasks. Runs that agree on these train and score on the same data."""

    split: Annotated[str, _choice("split", *SPLITS)] = "rotation"
    tasks: Annotated[int, Field(gt=0, le=MAX_TASKS)] | None = None
    train_size: PositiveInt | None = None
    test_size: PositiveInt | None = None
    validation: Annotated[float, Field(gt=0, lt=1)] | None = None
    image_size: ImageSize | None = None
    angles: Angles | None = None
    class_groups: Groups | None = None
    class_order: NonNegativeInt | None = None

    @property
    def class_incremental(self) -> bool:
        return self.split == "class-il"


class Protocol(Options):
    """How the network is built and trained. A model may bring its own defaults."""

    batch_size: PositiveInt = 10
    lr: PositiveFloat = 0.01
    epochs: PositiveInt = 1
    optimizer: Annotated[
        Literal["sgd", "momentum", "adam"], _choice("optimizer", "sgd", "momentum", "adam")
    ] = "sgd"
    hidden: Widths | None = None
    init: Annotated[Literal["torch", "xavier"], _choice("init", "torch", "xavier")] = "torch"
    normalize: Annotated[
        Literal["standard", "none"],
        _choice("scaling", "standard", "none", standardised="standard", standardized="standard", unit="none"),
    ] = "standard"
    augment: Annotated[Literal["none", "crop-flip"], _choice("augmentation", "none", "crop-flip")] = "none"
    precision: Annotated[
        Literal["float32", "bfloat16"],
        _choice("precision", "float32", "bfloat16", fp32="float32", bf16="bfloat16"),
    ] = "float32"
    tricks: Annotated[tuple[str, ...], BeforeValidator(_tricks)] = ()
    elrd_ratio: Annotated[float, Field(gt=1)] | None = None  # the first rate over the last
