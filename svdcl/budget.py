"""Byte counts as users write them, and the accounting of Lamers et al."""

import re
from dataclasses import dataclass
from decimal import Decimal

from svdcl.errors import InputError

DEFAULT_RANK, DEFAULT_SAMPLES = 5, 1000  # the paper's r and s
_UNITS = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30}


def parse_bytes(size: object) -> int:
    """Read `2500`, `8KB` (8,000) or `8KiB` (8,192)."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([a-z]*)", str(size).strip().lower())
    if not found or found[2] not in _UNITS or (_UNITS[found[2]] == 1 and "." in found[1]):
        raise InputError(f"'{size}' is not a size; write it like 2500, 8KB or 8KiB")
    return int(Decimal(found[1]) * _UNITS[found[2]])


def label_bytes(classes: int) -> int:
    return 1 if classes <= 2**8 else 2 if classes <= 2**15 else 4


@dataclass(frozen=True)
class Accounting:
    """What one task's SVD generators cost, in the paper's entries and in bytes."""

    pixels: int
    rank: int
    classes: int
    samples: int = DEFAULT_SAMPLES
    bytes_per_pixel: int = 1

    @property
    def entries(self) -> int:
        return self.classes * (self.pixels * self.rank + self.rank**2 + self.rank)

    @property
    def compression_factor(self) -> float:
        return self.pixels * self.samples / self.entries

    @property
    def matched_buffer(self) -> int:
        return -(-self.entries // self.pixels)

    @property
    def bytes(self) -> int:
        return 4 * self.entries

    @property
    def byte_compression_factor(self) -> float:
        return self.compression_factor * self.bytes_per_pixel / 4

    @property
    def byte_matched_buffer(self) -> int:
        return self.bytes // (self.pixels * self.bytes_per_pixel + label_bytes(self.classes))
