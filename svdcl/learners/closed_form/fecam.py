from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import normalize

from svdcl.batch import Batch, Layout
from svdcl.learners.base import Learner
from svdcl.learners.moments import MomentOptions, absorb, check_room, lower, triangle, vectors
from svdcl.models.products import product

BAND = 256  # rows; each leaves out the zeros to its right, which are nearly half of the work


class FeCam(Learner[MomentOptions]):
    """FeCAM: the least Mahalanobis distance, under each class's own shrunk correlations."""

    name = "fecam"
    Options = MomentOptions
    means: Tensor  # (classes, F), of inputs at unit length
    counts: Tensor  # (classes,)
    scatters: dict[int, Tensor]  # each class's triangle

    @classmethod
    def resolve(cls, options: MomentOptions, layout: Layout) -> MomentOptions:
        check_room(layout.pixels, 2 * layout.classes)
        return options

    @classmethod
    def multiplications(cls, options: MomentOptions, layout: Layout, trained: int, scored: int) -> float:
        return (trained + scored * layout.classes * 2 / 3) * layout.pixels**2

    def learn(self, data: Batch, task: int) -> None:
        x = normalize(vectors(data.x))
        if task == 0:
            self.means, self.scatters = (
                x.new_zeros(self.layout.classes, x.shape[1], dtype=self.options.dtype),
                {},
            )
            self.counts = x.new_zeros(self.layout.classes, dtype=torch.int32)
        for label, rows in absorb(self.means, self.counts, x, data.y):
            before = lower(self.scatters[label]) if label in self.scatters else 0
            self.scatters[label] = triangle(rows.T @ rows + before, self.options.dtype)

    @cached_property
    def whiteners(self) -> dict[int, list[Tensor]]:
        """For each class, the bands of a triangular W (F, F) such that ‖W(x − mean)‖² is the distance."""
        return {label: _whitener(lower(scatter)) for label, scatter in self.scatters.items()}

    def predict(self, x: Tensor) -> Tensor:
        x = normalize(vectors(x))
        scores = x.new_full((len(x), self.layout.classes), -torch.inf)
        for label, bands in self.whiteners.items():
            mean = self.means[label]
            parts = (product(x[:, : band.shape[1]] - mean[: band.shape[1]], band) for band in bands)
            scores[:, label] = -sum(part.square_().sum(1) for part in parts)
        return scores


def _whitener(scatter: Tensor) -> list[Tensor]:
    scatter.diagonal().add_(scatter.diagonal().mean().clamp(min=1e-30))  # a lone example has no spread
    deviations = scatter.diagonal().sqrt()
    root = torch.linalg.cholesky(scatter / deviations / deviations[:, None])
    whitener = torch.linalg.solve_triangular(root, torch.eye(len(root)).to(root), upper=False)
    return [whitener[at : at + BAND, : at + BAND].contiguous() for at in range(0, len(root), BAND)]
