"""Keep decoded images on disk, so that the next load is a memory map."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import platformdirs

from svdcl.data.assemble import Array
from svdcl.files import atomic, write_atomically

_DECODER_VERSION = 1
Notes = dict[str, list[str]]


def cache_dir() -> Path:
    return Path(os.environ.get("SVDCL_CACHE_DIR") or platformdirs.user_cache_dir("svdcl"))


def stamp(paths: Iterable[str]) -> list[object]:
    """Changes whenever one of the files does."""
    return [(path, (s := os.stat(path)).st_size, s.st_mtime_ns, s.st_ctime_ns) for path in paths]  # noqa: PTH116


def cached(slot: object, version: object, decode: Callable[[Path], Notes]) -> tuple[Array, Notes]:
    """Map the `.npy` file that `decode` writes. A new `version` takes the place of the slot's old one."""
    folder = cache_dir() / "decoded" / _digest(slot)
    pixels = folder / f"{_digest((version, _DECODER_VERSION))}.npy"
    notes = pixels.with_suffix(".json")
    if not (pixels.exists() and notes.exists()):
        for old in folder.glob("[!.]*"):
            if old.stem != pixels.stem:
                old.unlink(missing_ok=True)
        with atomic(pixels) as scratch:
            write_atomically(notes, json.dumps(decode(scratch)).encode())
    return np.load(pixels, mmap_mode="r"), json.loads(notes.read_bytes())


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:20]
