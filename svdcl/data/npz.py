"""Read `.npz` files, in the namings of Keras and MedMNIST or as plain `x, y`."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from svdcl import names
from svdcl.data.assemble import Array, Examples, channels_first
from svdcl.errors import InputError

_INPUTS = ("x", "images", "data", "features")
_LABELS = ("y", "labels", "targets")
_DOMAINS = ("domain", "domains")


def read_npz(path: Path) -> tuple[Examples, Examples | None]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            train = _part(path, archive, "train") or _part(path, archive, "")
            if train is None:
                raise InputError(
                    f"{path} holds {', '.join(archive.files) or 'nothing'}; expected x_train, y_train, "
                    "x_test, y_test, or train_images, train_labels, ..., or x, y"
                )
            return train, _part(path, archive, "test") or _part(path, archive, "val")
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
        hint = "; save text labels with .astype(str), as svdcl never unpickles" * ("pickle" in str(error))
        raise InputError(f"{path} is not a readable .npz file ({error}){hint}") from None


def _part(path: Path, archive: np.lib.npyio.NpzFile, role: str) -> Examples | None:
    def find(words: tuple[str, ...]) -> Array | None:
        keys = (names.find(key, archive.files) for word in words for key in (word + role, role + word))
        return next((archive[key] for key in keys if key), None)

    x, labels, domains = find(_INPUTS), find(_LABELS), find(_DOMAINS)
    if x is None and labels is None:
        return None
    if x is None or labels is None:
        missing = "inputs" if x is None else "labels"
        raise InputError(
            f"{path} has no {role} {missing}; it holds {', '.join(archive.files)}".replace("  ", " ")
        )
    return Examples(
        channels_first(str(path), x), _column(labels), None if domains is None else _column(domains)
    )


def _column(labels: Array) -> Array:
    if labels.ndim == 2 and labels.shape[1] == 1:
        return labels[:, 0]
    if labels.ndim == 2 and labels.dtype.kind in "biuf":
        one_hot = ((labels == 1).sum(1) == 1).all() and ((labels == 0) | (labels == 1)).all()
        if one_hot:
            return np.asarray(labels.argmax(1))
    return labels
