"""The network seam: logits and gradients for any loss, served by autograd for any `nn.Module`."""

import copy
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from typing import cast

import torch
from torch import Tensor, nn

from svdcl.batch import Batch
from svdcl.models.gradient import FlatGradient, Gradient
from svdcl.models.losses import cross_entropy_slope
from svdcl.models.takeover import Takeover, replacements_for
from svdcl.models.vector import Vector

MOMENTUM = 0.9


class Output:
    """A training pass, for a rule that works on gradients."""

    __slots__ = ("_backward", "_features", "_leaf", "logits")

    def __init__(
        self, logits: Tensor, features: Tensor, backward: Callable[[Tensor, Tensor | None], Gradient]
    ):
        self.logits, self._features, self._backward = logits, features, backward
        self._leaf: Tensor | None = None

    @property
    def features(self) -> Tensor:
        """What the last linear layer was given. A loss that `slope_of` differentiates may use them."""
        if self._leaf is None:
            self._leaf = self._features.detach().requires_grad_()
        return self._leaf

    def backward(self, slope: Tensor) -> Gradient:
        """Turn a loss's slope at the logits into a gradient, before any step."""
        if self._leaf is None:
            return self._backward(slope, None)
        at_features, self._leaf.grad = self._leaf.grad, None
        return self._backward(slope, at_features)


def logits_and_features(module: nn.Module, x: Tensor, head: nn.Module | None) -> tuple[Tensor, Tensor]:
    seen: list[Tensor] = []
    if head is None:
        return (logits := module(x)), logits
    with head.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
        logits = module(x)
    return logits, seen[-1] if seen else logits


class Network:
    """A module whose trainable parameters are views of one vector, `weights`."""

    rows_in_cache = 64  # a deep network's activations are many times its input
    converts_inputs = False  # to channels last, which convolutions then keep whatever their weights' layout

    def __init__(
        self,
        module: nn.Module,
        optimizer: str = "sgd",
        precision: str = "float32",
        decay: float = 0,
        reorder: bool = False,
    ) -> None:
        self.rate: float | Tensor = 0.0
        self._vector = Vector(module, reorder)
        self._left_in_eval = [m for m in module.modules() if module.training and not m.training]
        self._precision, self._decay, self._in_loss = precision, decay, False
        self._replacements = replacements_for(module) if precision == "float32" else {}
        self._watched = True  # whether other code can reach the module, and so may have changed it
        self._leaf: Tensor | None = None  # the weights, as a loss sees them
        self._find_parts()
        self._optimizer: torch.optim.Optimizer | None = None
        if optimizer == "momentum":
            self._optimizer = torch.optim.SGD(
                [self.weights], momentum=MOMENTUM, weight_decay=decay, fused=True
            )
        elif optimizer == "adam":
            self._optimizer = torch.optim.Adam([self.weights], weight_decay=decay, fused=True)

    @property
    def module(self) -> nn.Module:
        self._watched = True
        return self._vector.module

    @property
    def weights(self) -> Tensor:
        """The trained parameters as one vector. Inside a rule's `loss`, it has a gradient."""
        self._mend()
        if not self._in_loss:
            return self._vector.values
        if self._leaf is None:
            self._leaf = self._vector.values.data.requires_grad_()
        return self._leaf

    @weights.setter
    def weights(self, values: Tensor) -> None:
        self._mend()
        self._vector.values.copy_(values.detach())

    def forward(self, x: Tensor, track: bool = True) -> Output:
        """A training pass; without `track` it leaves BatchNorm's running statistics alone."""
        self._set_training(True, track)
        with torch.enable_grad():
            logits, features = self._call(x)
        return Output(logits.detach(), features, partial(self._backward, logits, features))

    def glance(self, x: Tensor) -> Tensor:
        """The logits of a training pass that changes nothing, and has no gradient."""
        self._set_training(True, track=False)
        with torch.no_grad():
            return self._call(x)[0]

    def __call__(self, x: Tensor) -> Tensor:
        return self.logits_and_features(x)[0]

    def logits_and_features(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Inside a rule's `loss`, a differentiable training pass. Elsewhere, and in a snapshot, `infer`."""
        return self._call(x) if self._in_loss else self.infer(x)

    def gradient_of(self, loss: Callable[[], Tensor]) -> Gradient:
        """The gradient of any scalar that `loss` computes from this network."""
        self._differentiate(self._evaluate(loss))
        return self._taken_gradient()

    def gradient(self, batch: Batch, track: bool = True) -> Gradient:
        """The gradient of the batch's mean cross-entropy."""
        output = self.forward(batch.x, track)
        return output.backward(cross_entropy_slope(output.logits, batch.y))

    def gradients(self, batch: Batch, *references: Batch) -> list[Gradient]:
        """Each batch's own gradient. Only the first one moves BatchNorm's running statistics."""
        return [self.gradient(batch), *(self.gradient(other, track=False) for other in references)]

    def gradients_in_groups(self, batch: Batch, size: int) -> list[Gradient]:
        """The gradient of each `size` examples in turn. BatchNorm's running statistics stay."""
        groups = map(Batch, batch.x.split(size), batch.y.split(size))
        return [self.gradient(group, track=False) for group in groups]

    def descend(self, gradient: Gradient) -> None:
        """Take one step, at the current rate. Weights that a rule has frozen stay as they are."""
        frozen, weights = self._frozen() if self._watched else (), self._vector.values
        if self._optimizer:
            self._optimizer.param_groups[0]["lr"] = self.rate
            weights.grad = gradient.flat()
            self._optimizer.step()
        else:
            if self._decay:
                weights.mul_(1 - self.rate * self._decay)
            self._subtract(gradient)
        for parameter, before in frozen:
            parameter.copy_(before)

    @contextmanager
    def lookahead(self, gradient: Gradient) -> Iterator[None]:
        """Take a plain step, and take it back on leaving."""
        self._mend()
        saved = self._vector.values.clone()
        self._subtract(gradient)
        try:
            yield
        finally:
            self.weights = saved

    def rest(self) -> None:
        """Go into evaluation mode."""
        self._set_training(False)

    def infer(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Logits and features in evaluation mode; differentiable inside `loss`, or if `x` asks for that."""
        self._set_training(False)
        with torch.set_grad_enabled(self._wants_grad(x)):
            result = self._call(x)
        if self._in_loss:
            self._set_training(True)
        return result

    def logits(self, x: Tensor) -> Tensor:
        return self.infer(x)[0]

    def squared_gradients(self, batch: Batch) -> Tensor:
        """The sum of each example's squared gradient, in evaluation mode."""
        total = torch.zeros_like(self.weights)
        for x, y in zip(batch.x.split(1), batch.y.split(1), strict=True):
            logits = self.infer(x.detach().requires_grad_())[0]
            gradient = self._backward(logits, logits, cross_entropy_slope(logits.detach(), y), None).flat()
            total.addcmul_(gradient, gradient)
        return total

    def snapshot(self) -> "Network":
        """An independent copy, which takes plain steps at the same rate."""
        self._mend()
        twin, values = copy.copy(self), self._vector.values
        # The weights are copied once, as one vector, and not again with the module.
        memo: dict[int, Tensor] = {
            id(each): nn.Parameter(each.data, each.requires_grad) for each in self._vector.parameters
        }
        # `weight_norm` and its like leave a computed weight on the layer, which torch refuses to copy.
        held = (value for part in self._vector.module.modules() for value in vars(part).values())
        memo |= {id(each): each.detach().clone() for each in held if getattr(each, "grad_fn", None)}
        twin._vector, twin._left_in_eval = copy.deepcopy(
            (self._vector, self._left_in_eval), memo | {id(values): values.data}
        )
        twin.rate = self.rate.clone() if isinstance(self.rate, Tensor) else self.rate
        twin._optimizer, twin._in_loss, twin._leaf = None, False, None
        twin._vector.hold(values.clone())
        twin._find_parts()
        twin.rest()
        return twin

    def parts(self) -> list[object]:
        """All that a rule may hold on to without having copied anything."""
        module = self._vector.module
        return [self, self.weights, *module.modules(), *module.parameters(), *module.buffers()]

    def state(self) -> dict[str, Tensor]:
        module = self._vector.module
        state = {"weights": self.weights} | {f"buffer.{name}": b for name, b in module.named_buffers()}
        if self._optimizer:
            state |= {f"optimizer.{k}": value for k, value in self._optimizer.state[self.weights].items()}
        return state

    def load(self, state: dict[str, Tensor]) -> None:
        self.weights = state["weights"]
        for name, buffer in self._vector.module.named_buffers():
            buffer.copy_(state[f"buffer.{name}"])
        if self._optimizer:
            moments = {
                k.removeprefix("optimizer."): v for k, v in state.items() if k.startswith("optimizer.")
            }
            self._optimizer.state[self.weights] = {
                k: v.to(self.weights.device, copy=True) for k, v in moments.items()
            }

    @property
    def trained(self) -> list[bool]:
        """For each parameter, whether it is not frozen."""
        return [each.requires_grad for each in self._vector.module.parameters()]

    @trained.setter
    def trained(self, flags: list[bool]) -> None:
        if flags != self.trained:
            for parameter, flag in zip(self.module.parameters(), flags, strict=True):
                parameter.requires_grad_(flag)

    def _find_parts(self) -> None:
        parts = list(self._vector.module.modules())
        self._head = next((m for m in reversed(parts) if isinstance(m, nn.Linear)), None)
        self._norms = [m for m in parts if getattr(m, "track_running_stats", False)]
        self._mode: object = None

    def _mend(self) -> None:
        if self._watched and self._vector.mend():
            self._find_parts()

    def _frozen(self) -> list[tuple[Tensor, Tensor]]:
        """Each weight that a rule has frozen, and a copy of it."""
        self._mend()
        if any(each.requires_grad for each in self._vector.untrained):
            raise ValueError(
                "a part that was frozen when the model was built now wants a gradient, and would take no "
                "steps; build it unfrozen, and freeze it in `begin_task`"
            )
        return [(each.data, each.data.clone()) for each in self._vector.parameters if not each.requires_grad]

    def _lone_example(self) -> ExitStack:
        """One value in a channel has no variance, so there BatchNorm uses its running statistics."""

        def choose(norm: nn.Module, inputs: tuple[Tensor]) -> None:
            if norm.training and inputs[0].numel() == inputs[0].shape[1]:
                undo.callback(norm.train)
                norm.eval()

        undo = ExitStack()
        for norm in self._norms:
            undo.enter_context(norm.register_forward_pre_hook(choose))
        return undo

    def _call(self, x: Tensor) -> tuple[Tensor, Tensor]:
        if self.converts_inputs and x.ndim == 4:
            x = x.to(memory_format=torch.channels_last)
        lone = self._lone_example() if len(x) == 1 else nullcontext()
        with (
            lone,
            Takeover(self._replacements) if self._replacements else nullcontext(),
            torch.autocast(
                x.device.type, torch.bfloat16, enabled=self._precision == "bfloat16", cache_enabled=False
            ),
        ):
            logits, features = logits_and_features(self._vector.module, x, self._head)
        return logits.to(x.dtype), features.to(x.dtype)

    def _wants_grad(self, x: Tensor) -> bool:
        return torch.is_grad_enabled() if self._in_loss else x.requires_grad

    def _evaluate(self, loss: Callable[[], Tensor]) -> Tensor:
        self._set_training(True)
        self._in_loss, self._leaf = True, None
        try:
            with torch.enable_grad():
                return loss()
        finally:
            self._in_loss = False

    def _differentiate(self, value: Tensor) -> None:
        if not isinstance(value, Tensor) or value.numel() != 1 or not value.requires_grad:
            raise ValueError("`loss` must return one number computed from `net`, as a tensor with a gradient")
        for parameter in self._vector.parameters:  # the rule may have called `backward` for ends of its own
            parameter.grad = None
        with torch.autograd.set_multithreading_enabled(False):  # one device gains nothing from a thread
            value.backward()

    def _taken_gradient(self) -> Gradient:
        parts = [parameter.grad for parameter in self._vector.parameters]
        direct = None if self._leaf is None else self._leaf.grad
        if direct is None and all(part is None for part in parts):
            raise ValueError("the loss does not depend on the weights of `net`, so no step would change them")
        for parameter in self._vector.parameters:
            parameter.grad = None
        return self._flatten(parts) if direct is None else self._flatten(parts) + FlatGradient(direct)

    def _backward(
        self, logits: Tensor, features: Tensor, slope: Tensor, at_features: Tensor | None
    ) -> Gradient:
        both = at_features is not None and features.requires_grad
        outputs, slopes = ([logits, features], [slope, at_features]) if both else ([logits], [slope])
        trained = [parameter for parameter in self._vector.parameters if parameter.requires_grad]
        with torch.autograd.set_multithreading_enabled(False):
            parts = iter(torch.autograd.grad(outputs, trained, cast(list[Tensor], slopes), allow_unused=True))
        return self._flatten(
            [next(parts) if each.requires_grad else None for each in self._vector.parameters]
        )

    def _flatten(self, parts: list[Tensor | None]) -> Gradient:
        vector = torch.empty_like(self._vector.values)
        views = self._vector.views(vector)
        torch._foreach_copy_(
            views, [v.zero_() if p is None else p for v, p in zip(views, parts, strict=True)]
        )
        return FlatGradient(vector)

    def _subtract(self, gradient: Gradient) -> None:
        if isinstance(self.rate, Tensor):
            self._vector.values.addcmul_(gradient.flat(), self.rate, value=-1)
        else:
            self._vector.values.sub_(gradient.flat(), alpha=self.rate)

    def _set_training(self, training: bool, track: bool = True) -> None:
        """A part that is frozen, or that its maker left in evaluation mode, stays in that mode."""
        self._mend()
        module = self._vector.module
        mode = training, track, [parameter.requires_grad for parameter in self._vector.parameters]
        if mode == self._mode and module.training == training:
            return
        self._mode = mode
        module.train(training)
        for norm in self._norms:
            norm.track_running_stats = track  # type: ignore[assignment]
        for part in [*self._left_in_eval, *_frozen_parts(module)] if training else ():
            part.eval()


def _frozen_parts(module: nn.Module) -> Iterator[nn.Module]:
    for child in module.children():
        trained = {parameter.requires_grad for parameter in child.parameters()}
        yield from [child] if trained == {False} else _frozen_parts(child)
