"""Round to multiples of a step, and find the finest step that a budget allows."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from svdcl.memories.coding import entropy
from svdcl.memories.coding.search import largest_that_fits

_DEAD_ZONE = 0.1  # a value just past half a step costs more bits than it is worth
_BIT_PRICE = 0.15  # in squared steps
_NEIGHBOURS_BITS = 1.0  # what each of an entry's first two units costs those whose context it raises
_OCTAVES, _LEVELS_PER_OCTAVE = 24, 32
# A run reads each task's code as soon as it is written. The code is lossless, and decoding it is slow.
_just_written: dict[object, list[entropy.Integers]] = {}


def toward_zero(steps: Tensor) -> Tensor:
    return (steps.abs() + (0.5 - _DEAD_ZONE)).floor_().copysign_(steps)


def cheapest(steps: Tensor) -> Tensor:
    """Round a matrix up, down or to zero, whichever has the least sum of squared error and priced bits."""
    rounded, sizes = toward_zero(steps), steps.abs()
    choices = torch.stack([sizes.floor() + 1, sizes.floor(), torch.zeros_like(sizes)])
    lengths = torch.frexp(choices).exponent.long()
    fixed = (choices - sizes).square() + _BIT_PRICE * _NEIGHBOURS_BITS * choices.clamp(max=2)
    for _ in range(2):  # the choices move the contexts
        contexts, bits = map(torch.from_numpy, entropy.bits_by_length(rounded.long().numpy()))
        best = (fixed + _BIT_PRICE * bits[contexts, lengths]).min(0, keepdim=True).indices
        rounded = choices.gather(0, best)[0].copysign(steps)
    return rounded


def finest_step(
    rounded: Callable[[float], Iterable[Tensor]], budget: int, coarsest: float, finest: float = 0
) -> float:
    """A float32 step at which the `rounded` matrices code within the budget. `coarsest` is taken to fit."""

    def step(level: int) -> float:
        return float(torch.tensor(max(finest, coarsest / 2 ** (level / _LEVELS_PER_OCTAVE))))

    def cost(level: int) -> int:
        return entropy.coded_size(_arrays(rounded(step(level))))

    return step(largest_that_fits(cost, budget, 0, _OCTAVES * _LEVELS_PER_OCTAVE))


def write(header: bytes, matrices: Iterable[Tensor]) -> Tensor:
    """The header and then the code of whole-numbered matrices, as uint8."""
    arrays = _arrays(matrices)
    code = entropy.encode(arrays)
    _just_written.clear()
    _just_written[code, tuple(each.shape for each in arrays)] = arrays
    return torch.frombuffer(bytearray(header + code), dtype=torch.uint8)


def read(content: bytes, shapes: list[tuple[int, int]]) -> list[Tensor]:
    arrays = _just_written.pop((content, tuple(shapes)), None) or entropy.decode(content, shapes)
    return [torch.from_numpy(matrix).float() for matrix in arrays]


def _arrays(matrices: Iterable[Tensor]) -> list[entropy.Integers]:
    return [matrix.long().numpy() for matrix in matrices]
