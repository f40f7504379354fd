"""One number from one run's measurements."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean

from svdcl import names
from svdcl.records import Outcome


def _mean(values: list[float]) -> float | None:
    return fmean(values) if values else None


def forgetting(run: Outcome) -> float | None:
    """The best earlier accuracy on a task less its final one, over all tasks but the last."""
    *earlier, final = run.accuracy_matrix
    return _mean([max(row[task] for row in earlier[task:]) - final[task] for task in range(len(earlier))])


def backward_transfer(run: Outcome) -> float | None:
    """The final accuracy on a task less that just after its training, over all tasks but the last."""
    *earlier, final = run.accuracy_matrix
    return _mean([final[task] - row[task] for task, row in enumerate(earlier)])


def forward_transfer(run: Outcome) -> float | None:
    """The accuracy on a task just before its training less the untrained one, over all but the first."""
    return _mean([a - b for a, b in zip(run.accuracy_before[1:], run.accuracy_untrained[1:], strict=False)])


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    of: Callable[[Outcome], float | None]  # None where the run does not define it
    sign: int = 1  # -1 where lower is better
    digits: int = 3


METRICS = {
    metric.name: metric
    for metric in (
        Metric("mean-accuracy", "Mean accuracy", lambda run: fmean(run.curve)),
        Metric("final-accuracy", "Final accuracy", lambda run: fmean(run.accuracy_matrix[-1])),
        Metric("task-il-accuracy", "Task-IL accuracy", lambda run: _mean((run.task_il_matrix or [[]])[-1])),
        Metric("forgetting", "Forgetting", forgetting, sign=-1),
        Metric("backward-transfer", "Backward transfer", backward_transfer),
        Metric("forward-transfer", "Forward transfer", forward_transfer),
        Metric("seconds", "Seconds", lambda run: run.seconds.total, sign=-1, digits=1),
    )
}


def choose_metric(name: str | None, split: str) -> Metric:
    default = "final-accuracy" if split == "class-il" else "mean-accuracy"
    return METRICS[names.match(name or default, METRICS, "metric")]
