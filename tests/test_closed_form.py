"""The closed-form learners against their definitions in NumPy's float64, on all the data at once."""

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from svdcl.batch import Batch, Layout
from svdcl.learners.closed_form.ranpac import RIDGES, _choose_ridge
from svdcl.plan.registry import built_in_methods

RNG = np.random.default_rng(0)
Y = RNG.integers(4, size=300)
X = (RNG.normal(size=(4, 6))[Y] + RNG.normal(size=(300, 6)) @ RNG.normal(size=(6, 6)) + 3).astype(np.float32)
PROBES = RNG.normal(size=(20, 6)).astype(np.float32) + 3
SPLITS = pytest.mark.parametrize("tasks", [Y // 2, np.arange(300) % 3], ids=["classes", "domains"])


def learnt(name, tasks, **options):
    """Scores of the classes seen, the bytes carried, and the learner. It is rebuilt for each task."""
    kind, state = built_in_methods()[name], None
    for task in range(tasks.max() + 1):
        learner = kind(kind.Options(**options), Layout((6,), torch.float32, 5, 2, 3))
        learner.start()
        if state:
            learner.load(state)
        learner.learn(Batch(torch.tensor(X[tasks == task]), torch.tensor(Y[tasks == task])), task)
        scores, state = learner.predict(torch.tensor(PROBES)), learner.state()
    assert scores[:, 4].isneginf().all()
    return scores[:, :4].numpy(), learner.hand_over()[0].bytes_total, learner


def means(x):
    return np.stack([x[label == Y].mean(0) for label in range(4)])


@SPLITS
def test_ncm(tasks):
    scores, size, _ = learnt("ncm", tasks)
    assert np.allclose(scores, 1 - cdist(PROBES, means(X), "cosine"), atol=1e-5) and size == 4 * 5 * 6


@SPLITS
def test_slda(tasks):
    centres = means(X.astype(float))
    weights = np.linalg.solve((1 - 1e-4) * np.cov((X - centres[Y]).T, ddof=0) + 1e-4 * np.eye(6), centres.T)
    scores, size, _ = learnt("slda", tasks)
    assert np.allclose(scores, PROBES @ weights - (centres.T * weights).sum(0) / 2, rtol=1e-3, atol=0.02)
    assert size == 4 * (5 * 6 + 5 + 21)


@SPLITS
def test_fecam(tasks, monkeypatch):
    monkeypatch.setattr("svdcl.learners.closed_form.fecam.BAND", 4)
    x, probes = (each / np.linalg.norm(each, axis=1, keepdims=True) for each in (X.astype(float), PROBES))
    scores, size, _ = learnt("fecam", tasks)
    for label, centre in enumerate(means(x)):
        covariance = np.cov(x[label == Y].T)
        covariance += covariance.diagonal().mean() * np.eye(6)
        inverse = np.linalg.inv(covariance / np.sqrt(np.outer(*[covariance.diagonal()] * 2)))
        assert np.allclose(
            -scores[:, label], cdist(probes, centre[None], "mahalanobis", VI=inverse)[:, 0] ** 2, rtol=1e-3
        )
    assert size == 4 * (5 * 6 + 5 + 4 * 21)


@SPLITS
def test_ranpac(tasks, monkeypatch):
    monkeypatch.setattr("svdcl.models.products._BLOCK", 16)
    monkeypatch.setattr("svdcl.learners.closed_form.ranpac.ROWS", 70)
    scores, size, learner = learnt("ranpac", tasks, width=50)
    h, probes = (np.maximum(each @ learner.projection.double().numpy().T, 0) for each in (X, PROBES))
    head = np.linalg.solve(
        h.T @ h + max(float(learner.ridge), 1e-3 * (h * h).sum(0).mean()) * np.eye(50), h.T @ np.eye(4)[Y]
    )
    assert np.allclose(scores, probes @ head, atol=2e-3) and size == 4 * (50 * 51 // 2 + 5 * 50) + 8 + 4


@pytest.mark.parametrize("width", [30, 400])
def test_ranpacs_ridge_is_the_best_on_a_held_out_fifth(width):
    h, targets = np.maximum(X @ np.random.default_rng(1).normal(size=(6, width)), 0), np.eye(4)[Y]
    gram, cross = h[:240].T @ h[:240], h[:240].T @ targets[:240]
    errors = [
        np.square(h[240:] @ np.linalg.solve(gram + r * np.eye(width), cross) - targets[240:]).sum()
        for r in RIDGES
    ]
    assert _choose_ridge(torch.tensor(h).float(), torch.tensor(targets).float()) == RIDGES[np.argmin(errors)]


def test_matrices_too_large_to_hold_are_refused(svdcl):
    assert "--backbone" in svdcl("run", "--method", "slda", "--image-size", 400, "--dry-run", status=2).err
