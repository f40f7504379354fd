"""Two-sided t-tests and Holm's correction, as pure functions of scores."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

Scores = Mapping[int, float]  # by seed
_ROUNDING = 1e-12


def variance(values: Sequence[float]) -> float:
    mean = fmean(values)
    return math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1)


def p_value(a: Scores, b: Scores, paired: bool = False) -> float | None:
    """Welch's test, or the paired one over the seeds in common. None where there are too few seeds."""
    if paired:
        differences = [a[seed] - b[seed] for seed in a if seed in b]
        if len(differences) < 2:
            return None
        return _tail(fmean(differences), [(variance(differences), len(differences))])
    if min(len(a), len(b)) < 2:
        return None
    samples = [list(scores.values()) for scores in (a, b)]
    return _tail(fmean(samples[0]) - fmean(samples[1]), [(variance(s), len(s)) for s in samples])


def _tail(difference: float, samples: Sequence[tuple[float, int]]) -> float:
    """`samples` holds each one's variance and size."""
    from scipy.special import stdtr

    squared_error = sum(spread / count for spread, count in samples)
    if squared_error < _ROUNDING**2:
        return float(abs(difference) < _ROUNDING)
    freedom = squared_error**2 / sum((spread / count) ** 2 / (count - 1) for spread, count in samples)
    return float(2 * stdtr(freedom, -abs(difference) / math.sqrt(squared_error)))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Adjust the tests that were made, as one family."""
    tested = sorted((p, place) for place, p in enumerate(p_values) if p is not None)
    adjusted, floor = list(p_values), 0.0
    for rank, (p, place) in enumerate(tested):
        floor = adjusted[place] = max(floor, min(1.0, (len(tested) - rank) * p))
    return adjusted
