"""The ways of remembering, one to a file."""

from typing import Any

from svdcl.memories.base import TaskMemory
from svdcl.memories.raw import TaskBuffer
from svdcl.memories.svd import SvdMemory

MEMORIES: dict[str, type[TaskMemory[Any]]] = {
    "raw": TaskBuffer,
    "svd": SvdMemory,
}
