"""Other libraries and Winograd's convolution, forced on whatever the processor, against float64."""

import copy

import pytest
import torch
from conftest import make_trainer, travel
from torch import nn
from torch.nn.functional import conv2d, linear
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from svdcl.models import products, takeover, winograd
from svdcl.models.layers import BlasLayer, Layer


@pytest.mark.parametrize("kind", [Layer, BlasLayer])
@pytest.mark.parametrize("rows", [0, 1, 10, 42])
@pytest.mark.parametrize(("inputs", "outputs"), [(1, 1), (5, 1), (1, 5), (7, 3), (784, 200)])
def test_a_layers_products(kind, rows, inputs, outputs):
    matrix, bias = torch.randn(outputs, inputs), torch.randn(1, outputs)
    x, delta = torch.randn(inputs, rows).T, torch.randn(rows, 2 * outputs)[:, ::2]
    w, b, layer = matrix.double(), bias.double(), kind(matrix, bias)
    found = layer.forward(x), layer.backward(delta)
    layer.add(-0.5, delta, x)
    x, delta = x.double(), delta.double()
    expected = x @ w.T + b, delta @ w, w - 0.5 * delta.T @ x, b - 0.5 * delta.sum(0)
    assert_close([each.double() for each in (*found, matrix, bias)], expected, atol=2e-4, rtol=0)


@pytest.mark.parametrize("method", ["er", "agem", "derpp", "lwf", "hal"])
def test_a_run_is_the_same_by_either_library(monkeypatch, method):
    moved = []
    for version in (None, "forced"):
        monkeypatch.setattr(products, "openblas", lambda version=version: version)
        moved.append(travel(make_trainer(method, split="class-il", train_size=60)))
    assert (moved[0] - moved[1]).norm() < 0.02 * moved[0].norm()  # rounding may flip a ReLU


def gradients(module, x, twice):
    wanted = [x.requires_grad_(), *module.parameters()]
    found = torch.autograd.grad((output := module(x)).square().sum(), wanted, create_graph=twice)
    return output, *(torch.autograd.grad(found[0].square().sum(), wanted) if twice else found)


def assert_as_in_float64(replacements, module, x, twice):
    expected = gradients(copy.deepcopy(module).double(), x.double(), twice)
    with takeover.Takeover(replacements):
        found = gradients(module, x, twice)
    for ours, exact in zip(found, expected, strict=True):
        assert (ours - exact).norm() < 2e-5 * exact.norm()
    return found[0]


@pytest.mark.parametrize("twice", [False, True])
def test_linear_layers_by_onednn_have_their_gradients(monkeypatch, twice):
    monkeypatch.setattr(takeover, "_WORTH_ONEDNN", 0)
    module = nn.Sequential(nn.Linear(6, 9), nn.Tanh(), nn.Linear(9, 4, bias=False))
    output = assert_as_in_float64({linear: takeover.by_onednn}, module, torch.randn(3, 6, 5).mT, twice)
    assert output.grad_fn.name() == "LinearBackward"


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize(
    ("size", "twice", "piece"), [((4, 4), False, 2**20), ((7, 13), True, 2**20), ((9, 5), False, 900)]
)
def test_winograds_convolution_has_its_gradients_and_layout(monkeypatch, layout, size, twice, piece):
    monkeypatch.setattr(winograd, "_PIECE_VALUES", piece)
    monkeypatch.setattr(winograd, "_KERNEL_PIECE", piece)
    layers = (
        nn.Conv2d(32, 40, 3, padding=1),
        nn.ELU(inplace=True),
        nn.Conv2d(40, 33, 3, padding=1, bias=False),
    )
    module, x = nn.Sequential(*layers), torch.randn(5, 32, *size).to(memory_format=layout)
    with takeover.Takeover({conv2d: takeover.by_winograd}), torch.inference_mode():
        module(x)  # what scoring leaves in a cache must serve training too
    output = assert_as_in_float64({conv2d: takeover.by_winograd}, module, x, twice)
    assert "Convolution" not in output.grad_fn.name()
    assert output.stride() == module(x).stride()


@pytest.mark.parametrize(
    "form",
    [
        {"stride": 2},
        {"padding": 0},
        {"padding": "same"},
        {"dilation": 2},
        {"groups": 2},
        {"padding_mode": "reflect"},
    ],
)
def test_other_convolutions_are_left_to_torch(form):
    layer, x = nn.Conv2d(64, 64, 3, **{"padding": 1} | form), torch.randn(4, 64, 8, 8)
    with takeover.Takeover({conv2d: takeover.by_winograd}):
        found = layer(x)
    assert torch.equal(found, layer(x))


def test_a_model_may_recompute_its_layers_for_the_gradient():
    layer, x = nn.Conv2d(32, 32, 3, padding=1), torch.randn(4, 32, 8, 8)
    with takeover.Takeover({conv2d: takeover.by_winograd}):
        output = checkpoint(layer, x, use_reentrant=False)
    assert_close(*(torch.autograd.grad(each.sum(), layer.weight) for each in (output, layer(x))))
