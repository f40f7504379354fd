"""A data set as a sequence of tasks, resident on one device."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray

from svdcl.batch import Batch, in_rows
from svdcl.data.dataset import Dataset, Part
from svdcl.data.holdout import held_out, scrambled
from svdcl.data.splits import Task, flat_features, layout_of, make_tasks
from svdcl.data.transforms import Scaler, permute, rotate
from svdcl.errors import InputError
from svdcl.settings.stream import StreamOptions

Rows = NDArray[np.int64]
KEPT_TEST_BYTES = 2**30  # of photographs; any more are decoded again for each scoring


class Stream:
    """The same for every seed. Training tasks are built when asked for, so memory does not grow with them."""

    def __init__(self, dataset: Dataset, options: StreamOptions, device: torch.device | str = "cpu") -> None:
        self.dataset, self.options, self.device = dataset, options, torch.device(device)
        if options.split == "rotation" and dataset.train.x.ndim != 4 and not dataset.view:
            raise flat_features(dataset.name)
        self.tasks = make_tasks(dataset.outline, options)
        held = np.zeros(len(dataset.train.y), dtype=np.bool_)
        if options.validation:
            held = held_out(dataset.train, options.validation)
        self._trainable = np.flatnonzero(~held)
        self._scored = dataset.train if options.validation else dataset.test
        scorable = np.flatnonzero(held) if options.validation else np.arange(len(dataset.test.y))
        self._train_rows = self._select(dataset.train, self._trainable, options.train_size, "training")
        self._test_rows = self._select(self._scored, scorable, options.test_size, "test")
        self._tests: dict[int, Batch] = {}
        self._latest: tuple[Rows, torch.Tensor] | None = None
        self.sizes = [len(rows) for rows in self._train_rows]
        self.layout = layout_of(dataset.outline, self.tasks)

    def train(self, task: int) -> Batch:
        return self._build(self.tasks[task], self.dataset.train, self._train_rows[task], shared=True)

    def test(self, task: int) -> Batch:
        test = self._tests.get(task) or self._build(self.tasks[task], self._scored, self._test_rows[task])
        if sum(each.x.nbytes for each in self._tests.values()) < KEPT_TEST_BYTES or not self.dataset.view:
            self._tests[task] = test
        return test

    def needed(self) -> Iterator[tuple[bytes, float]]:
        """For a data set with a view: the key and angle of every example that is trained or scored on."""
        for task, *rows in zip(self.tasks, self._train_rows, self._test_rows, strict=True):
            for part, own in zip((self.dataset.train, self._scored), rows, strict=True):
                yield from ((key.tobytes(), task.angle) for key in part.x[own])

    def labels(self, task: int) -> slice:
        """The logits of a task's classes."""
        labels = self.tasks[task].labels.values()
        return slice(min(labels), max(labels) + 1)

    @cached_property
    def class_names(self) -> tuple[str, ...]:
        """What a prediction can be, in the data's own order."""
        return (
            tuple(map(str, range(self.layout.classes)))
            if self.options.split == "class"
            else self.dataset.classes
        )

    @cached_property
    def class_of_label(self) -> list[int]:
        """Each logit's place in `class_names`."""
        places = {label: place for task in self.tasks for place, label in task.labels.items()}
        return [
            label if self.options.split == "class" else places[label] for label in range(self.layout.classes)
        ]

    @cached_property
    def label_names(self) -> tuple[str, ...]:
        return tuple(self.class_names[place] for place in self.class_of_label)

    def scaler(self, normalize: str) -> Scaler:
        mean, deviation = self._moments if normalize == "standard" else (torch.zeros(1), torch.ones(1))
        return Scaler.of(mean.to(self.device), deviation.to(self.device))

    @cached_property
    def _moments(self) -> tuple[torch.Tensor, torch.Tensor]:
        """The training inputs' mean and deviation, per channel or per feature."""
        axes = (0, 2, 3) if self.layout.is_image else (0,)
        totals = torch.zeros(2, self.layout.shape[0], dtype=torch.float64)
        for rows in np.array_split(self._trainable, 1 + len(self._trainable) * self.layout.pixels // 2**18):
            x = self._inputs(self.dataset.train, rows).double()
            totals += torch.stack([x.sum(axes), x.square_().sum(axes)])
        mean, square = totals / (len(self._trainable) * self.layout.pixels // self.layout.shape[0])
        unit = 255 if self.layout.dtype == torch.uint8 else 1
        shape = (-1, 1, 1) if self.layout.is_image else (-1,)
        return (mean / unit).view(shape), ((square - mean**2).clamp(min=0).sqrt() / unit).view(shape)

    def _select(self, part: Part, rows: Rows, cap: int | None, role: str) -> list[Rows]:
        """Each task's rows of `part`; tasks with the same examples share one array."""
        chosen: dict[object, Rows] = {}
        keys = [(frozenset(task.labels), task.domain) for task in self.tasks]
        for number, (task, key) in enumerate(zip(self.tasks, keys, strict=True)):
            if key in chosen:
                continue
            wanted = np.isin(part.y[rows], list(task.labels))
            if task.domain is not None and part.domain is not None:
                wanted &= part.domain[rows] == task.domain
            if not wanted.any():
                raise InputError(f"task {number} of {self.dataset.name} would have no {role} examples")
            chosen[key] = rows[wanted][np.sort(scrambled(int(wanted.sum()), salt=1)[:cap])]
        return [chosen[key] for key in keys]

    def _inputs(self, part: Part, rows: Rows, angle: float = 0) -> torch.Tensor:
        view = self.dataset.view
        return in_rows(torch.from_numpy(view.read(part.x[rows], angle) if view else part.x[rows]))

    def _build(self, task: Task, part: Part, rows: Rows, shared: bool = False) -> Batch:
        """Tasks that only transform the same inputs may keep one `shared` copy of them on the device."""
        if self.dataset.view:
            x = self._inputs(part, rows, task.angle).to(self.device)
        else:
            x = (
                self._latest[1]
                if self._latest and self._latest[0] is rows
                else self._inputs(part, rows).to(self.device)
            )
            self._latest = (rows, x) if shared else self._latest
            x = rotate(x, task.angle) if task.angle % 360 else x
        if task.permutation:
            positions = x[0, 0].numel() if self.layout.is_image else x.shape[1]
            x = permute(x, torch.from_numpy(scrambled(positions, salt=1 + task.permutation)))
        relabel = np.zeros(len(self.dataset.classes), dtype=np.int64)
        relabel[list(task.labels)] = list(task.labels.values())
        return Batch(x, torch.from_numpy(relabel[part.y[rows]]).to(self.device))
