"""Read a folder per class, with or without `train/` and `test/`, and with or without domains."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from svdcl.data.assemble import Array, Examples
from svdcl.data.cache import stamp
from svdcl.data.images import EXTENSIONS, Size, read_images
from svdcl.errors import InputError, log

_ROLES = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ("val", "valid", "validation"), "val"
)
_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "__pycache__"}


class Place(NamedTuple):
    role: str | None
    domain: str | None
    label: str


def read_folder(root: Path, size: Size | None) -> tuple[Examples, Examples | None]:
    files = list_images(root)
    if not files:
        raise InputError(f"{root} holds no images; expected CLASS/image.png, perhaps under train/ and test/")
    places = _places(root, files)
    roles = {place.role for place in places.values()}
    test_role = "test" if "test" in roles else "val"
    if {"test", "val"} <= roles:
        log.info("%s has both test/ and val/; scoring on test/ and leaving val/ unused", root)
    if roles != {None} and "train" not in roles:
        raise InputError(f"{root} has a {test_role}/ folder but no train/ folder")
    used = [file for role in (None, "train", test_role) for file in files if places[file].role == role]
    pixels, readable = read_files(root, used, size)
    found = [places[file] for file in readable]
    cut = sum(place.role != test_role for place in found)
    test = _examples(pixels[cut:], found[cut:]) if test_role in roles else None
    return _examples(pixels[:cut], found[:cut]), test


def read_files(root: Path, files: Sequence[str], size: Size | None) -> tuple[Array, list[str]]:
    prefix = root.resolve()
    version = stamp(f"{prefix}/{file}" for file in files)
    return read_images(root, version, lambda: (files, lambda file: (root / file).read_bytes()), size)


def list_images(root: Path) -> list[str]:
    """Sorted paths below `root`, without what operating systems leave behind."""
    images, others = [], []
    for folder, subfolders, files in os.walk(root, followlinks=True):
        subfolders[:] = filter(is_content, subfolders)
        prefix = "".join(f"{part}/" for part in Path(folder).relative_to(root).parts)
        for file in filter(is_content, files):
            if file.lower().endswith(EXTENSIONS):
                images.append(prefix + file)
            elif prefix:
                others.append(prefix + file)
    if others and images:
        log.warning(
            "ignored %d files in %s that are of no known image type, such as %s", len(others), root, others[0]
        )
    return sorted(images)


def is_content(name: str) -> bool:
    return not name.startswith(".") and name.lower() not in _LITTER


def _places(root: Path, files: Sequence[str]) -> dict[str, Place]:
    """Read each file's folders as [role/][domain/]class, with role and domain in either order."""
    folders = {
        folder: folder.split("/") if folder else [] for folder in {f.rpartition("/")[0] for f in files}
    }
    shallowest, deepest = (pick(sorted(folders), key=lambda f: len(folders[f])) for pick in (min, max))
    depth = len(folders[deepest])
    if len(folders[shallowest]) < max(depth, 1):
        stray = next(file for file in files if file.rpartition("/")[0] == shallowest)
        raise InputError(f"{root / stray} is not in a class folder; all images must be at the same depth")
    levels = [{parts[level].lower() for parts in folders.values()} for level in range(depth)]
    role = next((level for level, found in enumerate(levels) if found <= _ROLES.keys()), None)
    if role == depth - 1:
        raise InputError(f"{root} has no class folders under {deepest}")
    # A level with one name only wraps the data, as unzipping often does.
    between = [level for level in range(depth - 1) if level != role and len(levels[level]) > 1]
    if len(between) > 1:
        raise InputError(f"{root / deepest} is nested too deeply; expected [train/][DOMAIN/]CLASS/image")
    if between and {"train", "training"} & levels[between[0]]:
        extra = ", ".join(sorted(levels[between[0]] - _ROLES.keys()))
        raise InputError(f"{root} has folders beside train/ that are not test/ or val/: {extra}")
    places = {
        folder: Place(
            None if role is None else _ROLES[parts[role].lower()],
            parts[between[0]] if between else None,
            parts[-1],
        )
        for folder, parts in folders.items()
    }
    if between and role is None and len({place.label for place in places.values()}) == len(places):
        raise InputError(
            f"{root}: folders such as {deepest} could be DOMAIN/CLASS or CLASS/GROUP; flatten them"
        )
    return {file: places[file.rpartition("/")[0]] for file in files}


def _examples(x: Array, places: Sequence[Place]) -> Examples:
    domains = np.array([place.domain for place in places]) if places and places[0].domain else None
    return Examples(x, np.array([place.label for place in places]), domains)
