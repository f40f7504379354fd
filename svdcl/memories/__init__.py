"""The ways of remembering, one to a file."""

from typing import Any

from svdcl.memories.base import TaskMemory
from svdcl.memories.codecs import Downscale, Jpeg, Png, Webp
from svdcl.memories.compact import CompactMemory
from svdcl.memories.raw import TaskBuffer
from svdcl.memories.svd import SvdMemory
from svdcl.memories.svd8 import Svd8Memory

MEMORIES: dict[str, type[TaskMemory[Any]]] = {
    "raw": TaskBuffer,
    "svd": SvdMemory,
    "compact": CompactMemory,
    "svd8": Svd8Memory,
    "png": Png,
    "jpeg": Jpeg,
    "webp": Webp,
    "downscale": Downscale,
}
