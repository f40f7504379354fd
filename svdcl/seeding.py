"""Independent random streams, derived by name."""

import hashlib

import torch


def derive(seed: int, *purpose: object) -> int:
    """A seed of its own for each purpose, so that one stream's use never moves another."""
    return int.from_bytes(hashlib.sha256(repr((seed, *purpose)).encode()).digest()[:7])


def generator(seed: int, *purpose: object, device: torch.device | str = "cpu") -> torch.Generator:
    return torch.Generator(device).manual_seed(derive(seed, *purpose))
