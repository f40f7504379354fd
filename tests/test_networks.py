"""Gradients against float64 autograd."""

import copy

import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy
from torch.nn.utils import parameters_to_vector
from torch.testing import assert_close

from svdcl.batch import Batch
from svdcl.models.architectures import cnn, mixer, mlp, resnet18
from svdcl.models.dense import DenseNetwork, is_perceptron
from svdcl.models.gradient import FlatGradient
from svdcl.models.losses import slope_of, squared_error_slope
from svdcl.models.network import Network


def random_batch(count, shape=(1, 3, 3)):
    return Batch(torch.randn(count, *shape), torch.randint(4, (count,)))


def exact_gradient(module, batch):
    twin = copy.deepcopy(module).double()
    return parameters_to_vector(
        torch.autograd.grad(cross_entropy(twin(batch.x.double()), batch.y), twin.parameters())
    )


def close(actual, expected):
    assert_close(actual.double(), expected.double(), atol=2e-6, rtol=1e-4)


@pytest.mark.parametrize("kind", [Network, DenseNetwork])
@pytest.mark.parametrize("hidden", [(5,), (7, 6), (3, 8, 4)])
def test_gradients_their_products_and_steps_match_autograd(kind, hidden):
    net = kind(mlp((1, 3, 3), 4, hidden))
    first, second = random_batch(3), random_batch(8)
    g, r = exact_gradient(net.module, first), exact_gradient(net.module, second)
    gradient, reference = net.gradients(first, second)
    close(gradient.flat(), g)
    close(gradient.dot(reference), g @ r)
    close(reference.dot(reference), r @ r)
    before, net.rate = net.weights.clone(), 0.1
    net.descend(gradient - 0.3 * reference)
    close(parameters_to_vector(net.module.parameters()), before - 0.1 * (g - 0.3 * r))


@pytest.mark.parametrize("kind", [Network, DenseNetwork])
def test_sums_of_gradients_are_gradients_like_any_other(kind):
    net, batches = kind(mlp((1, 3, 3), 4, (6, 5))), [random_batch(count) for count in (2, 7, 3)]
    a, b, c = (exact_gradient(net.module, batch) for batch in batches)
    first, second, third = net.gradients(*batches)
    mixed, expected = (first + 2 * second) * torch.tensor(0.5) - third, 0.5 * a + b - c
    dense = FlatGradient(third.flat())
    close(mixed.flat(), expected)
    close(mixed.dot(mixed), expected @ expected)
    close(first.dot(mixed), a @ expected)
    close(first.dot(dense) + dense.dot(mixed), a @ c + c @ expected)
    close((mixed + dense).flat(), 0.5 * a + b)
    before, net.rate = net.weights.clone(), 0.1
    net.descend(mixed)
    close(net.weights, before - 0.1 * expected)


@pytest.mark.parametrize("kind", [Network, DenseNetwork])
def test_squared_gradients_are_per_example(kind):
    net, batch = kind(mlp((1, 3, 3), 4, (6, 5))), random_batch(5)
    expected = sum(exact_gradient(net.module, batch.take(torch.tensor([i]))) ** 2 for i in range(5))
    close(net.squared_gradients(batch), expected)


def test_a_rate_in_a_tensor_takes_the_same_step():
    module, batch = mlp((1, 3, 3), 4, (6,)), random_batch(5)
    for kind in (Network, DenseNetwork):
        net = kind(copy.deepcopy(module))
        before, net.rate = net.weights.clone(), torch.tensor(0.2)
        net.descend(net.gradient(batch))
        close(net.weights, before - 0.2 * exact_gradient(module, batch))


@pytest.mark.parametrize(
    ("name", "make"),
    [("momentum", lambda p: torch.optim.SGD(p, 0.01, 0.9)), ("adam", lambda p: torch.optim.Adam(p, 0.01))],
)
def test_optimisers_match_torchs_own(name, make):
    module = mlp((1, 3, 3), 4, (6,))
    net, optimizer = DenseNetwork(copy.deepcopy(module), name), make(module.parameters())
    net.rate = 0.01
    for batch in (random_batch(6) for _ in range(4)):
        net.descend(net.gradient(batch))
        optimizer.zero_grad()
        cross_entropy(module(batch.x), batch.y).backward()
        optimizer.step()
    close(net.weights, parameters_to_vector(module.parameters()))


def test_channels_last_weights_get_their_own_gradient():
    module, batch = cnn((3, 9, 7), 4), random_batch(6, (3, 9, 7))
    expected = parameters_to_vector(module.parameters()) - 0.1 * exact_gradient(module, batch)
    net = Network(module.to(memory_format=torch.channels_last))
    net.rate = 0.1
    net.descend(net.gradient(batch))
    close(torch.cat([parameter.flatten() for parameter in module.parameters()]), expected)


def test_a_reference_pass_leaves_running_statistics_alone():
    module, batch = cnn((1, 8, 8), 4), random_batch(6, (1, 8, 8))
    alone, with_reference = Network(copy.deepcopy(module)), Network(module)
    alone.gradient(batch)
    with_reference.gradients(batch, random_batch(6, (1, 8, 8)))
    assert_close(with_reference.state(), alone.state(), atol=0, rtol=0)
    assert_close(with_reference.logits(batch.x), alone.logits(batch.x))


def test_only_plain_perceptrons_take_the_fast_path():
    frozen = mlp((4,), 2)
    frozen[1].requires_grad_(False)
    shared = nn.Linear(4, 4)
    others = [
        frozen,
        nn.Sequential(nn.Flatten(), nn.Linear(4, 3), nn.Tanh(), nn.Linear(3, 2)),
        nn.Sequential(nn.Flatten(), nn.Linear(4, 2, bias=False)),
        nn.Sequential(nn.Flatten(), shared, nn.ReLU(), shared),
    ]
    assert is_perceptron(mlp((4,), 2))
    assert not any(map(is_perceptron, others))


def test_the_squared_errors_slope_matches_autograd():
    logits, targets = torch.randn(5, 3), torch.randn(5, 3)
    close(squared_error_slope(logits, targets), slope_of(lambda z: (z - targets).square().mean(), logits))


def test_resnet18_has_the_usual_size_and_the_mixer_takes_any_image():
    assert sum(parameter.numel() for parameter in resnet18((3, 32, 32), 10).parameters()) == 11_173_962
    assert mixer((3, 10, 7), 5)(torch.zeros(2, 3, 10, 7)).shape == (2, 5)


@pytest.mark.filterwarnings("ignore:.*weight_norm")
@pytest.mark.parametrize("wrap", [torch.nn.utils.weight_norm, torch.nn.utils.spectral_norm])
def test_a_snapshot_copies_a_layer_whose_weight_is_computed(wrap):
    net, batch = Network(wrap(torch.nn.Linear(3, 2))), Batch(torch.randn(4, 3), torch.tensor([0, 1, 0, 1]))
    net.rate, gradient = 1.0, net.gradient(batch)
    teacher, before = net.snapshot(), net.logits(batch.x)
    net.descend(gradient)
    assert torch.equal(teacher(batch.x), before) and not torch.equal(net.logits(batch.x), before)
