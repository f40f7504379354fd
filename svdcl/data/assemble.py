"""Bring examples as files hold them into one canonical form, and refuse what cannot be trained on."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from svdcl.data.dataset import Dataset, Part
from svdcl.data.holdout import held_out
from svdcl.errors import InputError

TEST_FRACTION = 0.2
MAX_CLASSES = 10_000
Array = NDArray[Any]


@dataclass(frozen=True)
class Examples:
    """x: (N, C, H, W) or (N, F), of any numeric type. Labels and domains: (N,), numbers or text."""

    x: Array
    labels: Array
    domains: Array | None = None


def assemble(name: str, train: Examples, test: Examples | None, order: Sequence[str] = ()) -> Dataset:
    """Without `test`, a fixed stratified fifth is held out. Classes are sorted unless `order` lists them."""
    given = [train] if test is None else [train, test]
    for examples in given:
        _check(name, examples, train)
    classes, labels = _encode(name, "classes", [examples.labels for examples in given], order)
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(
            f"{name} has {len(classes)} different labels; svdcl takes 2 to {MAX_CLASSES} classes"
        )
    domains: tuple[str, ...] = ()
    membership: Sequence[Array | None] = [None] * len(given)
    if train.domains is not None:
        domains, membership = _encode(name, "domains", [np.asarray(e.domains) for e in given])
    inputs = canonical_inputs(name, [examples.x for examples in given])
    parts = [Part(*columns) for columns in zip(inputs, labels, membership, strict=True)]
    if test is None:
        held = held_out(parts[0], TEST_FRACTION)
        if not held.any():
            raise InputError(
                f"{name} has too few different examples in each class to hold any out for testing"
            )
        parts = [_subset(parts[0], ~held), _subset(parts[0], held)]
    return Dataset(name, parts[0], parts[1], classes, fingerprint(parts), domains)


def channels_first(name: str, x: Array) -> Array:
    """(N, C, H, W) from (N, H, W) or from channels at either end; feature vectors pass through."""
    if x.ndim == 2:
        return x
    if x.ndim == 3:
        return x[:, None]
    if x.ndim != 4:
        raise InputError(f"{name}: inputs of shape {x.shape} are neither images nor feature vectors")
    first, last = x.shape[1], x.shape[3]
    if first == last and first <= 4:
        raise InputError(
            f"{name}: in shape {x.shape} the channels could be first or last; flatten the inputs"
        )
    return x if first <= last else x.transpose(0, 3, 1, 2)


def canonical_inputs(name: str, arrays: Sequence[Array]) -> list[Array]:
    """uint8 wherever that loses nothing, so that each way of saving the same pixels is the same data."""
    if all(x.dtype == np.uint8 for x in arrays):
        return [np.ascontiguousarray(x) for x in arrays]
    if any(x.dtype.kind not in "biuf" for x in arrays):
        raise InputError(f"{name}: the inputs must be numbers")
    with np.errstate(over="ignore"):
        floats = [x / np.float32(65535) if _is_deep_image(x) else x.astype(np.float32) for x in arrays]
    for x in floats:
        if not np.isfinite(x).all():
            row = int(np.argmin(np.isfinite(x).reshape(len(x), -1).all(1)))
            raise InputError(f"{name}: example {row} holds NaN or infinity; fill in or drop such examples")
    low, high = min(x.min() for x in floats), max(x.max() for x in floats)
    if len({x.max() > 1 for x in floats}) > 1 and low >= 0 and high > 100:
        raise InputError(f"{name}: one part runs from 0 to 1 and the other to {high:g}; scale them alike")
    if low >= 0 and high <= 255:
        scale = np.float32(255 if high <= 1 else 1)
        slack = 0.07 if high <= 1 and any(x.dtype == np.float16 for x in arrays) else 1e-3
        if all(_is_whole(x, scale, slack) for x in floats):
            return [np.rint(x * scale).astype(np.uint8, order="C") for x in floats]
    return [np.ascontiguousarray(x) for x in floats]


def _is_deep_image(x: Array) -> bool:
    return bool(x.dtype == np.uint16 and x.ndim == 4 and x.max() > 255)


def _is_whole(x: Array, scale: np.float32, slack: float) -> bool:
    chunks = (chunk * scale for chunk in np.array_split(x, 1 + x.size // 2**20))
    return all(np.abs(chunk - np.rint(chunk)).max(initial=0) <= slack for chunk in chunks)


def _check(name: str, examples: Examples, train: Examples) -> None:
    if not examples.x.size:
        raise InputError(f"{name}: the training or the test part is empty")
    if examples.x.shape[1:] != train.x.shape[1:]:
        raise InputError(
            f"{name}: training inputs are {train.x.shape[1:]} but test inputs {examples.x.shape[1:]}"
        )
    if (examples.domains is None) != (train.domains is None):
        raise InputError(f"{name}: give domains for both the training and the test part, or for neither")
    for column in (examples.labels, examples.domains):
        if column is not None and column.shape != (len(examples.x),):
            raise InputError(
                f"{name}: {len(examples.x)} inputs do not go with labels of shape {column.shape}"
            )


def _encode(
    name: str, kind: str, columns: Sequence[Array], order: Sequence[str] = ()
) -> tuple[tuple[str, ...], list[Array]]:
    """The names in the first column, and every column as indices into them."""
    found = [np.unique(column, return_inverse=True) for column in columns]
    spelled = [[_spell(name, value) for value in values.tolist()] for values, _ in found]
    known = tuple(order or sorted(set(spelled[0]), key=natural_order))
    if unseen := sorted(set(spelled[-1]) - set(known)):
        raise InputError(
            f"{name}: the test set has {kind} that the training set lacks: {', '.join(unseen[:10])}"
        )
    index = {value: number for number, value in enumerate(known)}
    lookups = [np.array([index[value] for value in values], dtype=np.int64) for values in spelled]
    return known, [lookup[inverse] for lookup, (_, inverse) in zip(lookups, found, strict=True)]


def _spell(name: str, value: object) -> str:
    if isinstance(value, float):
        if not value.is_integer():
            raise InputError(f"{name}: the label {value} is not a class; labels are whole numbers or text")
        return str(int(value))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def natural_order(text: str) -> tuple[list[object], str]:
    """Sorts `2` before `10`, and `s2` before `s10`."""
    pieces = re.split(r"((?:^-)?\d+)", text)
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)], text


def _subset(part: Part, mask: Array) -> Part:
    return Part(part.x[mask], part.y[mask], None if part.domain is None else part.domain[mask])


def fingerprint(parts: Sequence[Part]) -> str:
    digest = hashlib.sha256()
    for array in (a for part in parts for a in (part.x, part.y, part.domain) if a is not None):
        digest.update(f"{array.dtype}{array.shape}".encode())
        digest.update(array.data)
    return digest.hexdigest()[:16]
