"""Each method as a competent researcher would write it in plain PyTorch: the yardstick for svdcl.

Data is resident on the device and already scaled, batches are slices by index, and nothing is logged.
"""

import copy

import numpy as np
import torch
from scipy.optimize import minimize, nnls
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, mse_loss, normalize, one_hot
from torch.nn.utils import parameters_to_vector


class Sgd:
    def __init__(self, model, config):
        self.model, self.config, self.params = model, config, list(model.parameters())
        self.optimizer = torch.optim.SGD(self.params, lr=config["lr"])
        self.device = self.params[0].device

    def run(self, train, test):
        for task in range(len(train)):
            x, y = self.material(train, task)
            self.model.train()
            for rows in torch.randperm(len(x), device=self.device).split(self.config["batch_size"]):
                self.step(x[rows], y[rows])
            self.model.eval()
            self.end_task(*train[task])
            with torch.no_grad():
                yield [self.accuracy(*pair) for pair in test[: task + 1]]

    def accuracy(self, x, y):
        chunk = 10_000 if self.config["model"] == "mlp" else 256
        return (
            (torch.cat([self.predict(part) for part in x.split(chunk)]).argmax(1) == y).float().mean().item()
        )

    def material(self, train, task):
        return train[task]

    def predict(self, x):
        return self.model(x)

    def step(self, x, y):
        self.optimizer.zero_grad()
        self.loss(x, y).backward()
        self.adjust_gradient()
        self.optimizer.step()

    def loss(self, x, y):
        with torch.autocast(self.device.type, torch.bfloat16, self.config["precision"] == "bfloat16"):
            return cross_entropy(self.model(x), y)

    def adjust_gradient(self):
        pass

    def end_task(self, x, y):
        pass


class Joint(Sgd):
    def material(self, train, task):
        return (
            [torch.cat(part) for part in zip(*train, strict=True)]
            if task == 0
            else (train[0][0][:10], train[0][1][:10])
        )


class Buffered(Sgd):
    """A raw buffer per task, or the paper's SVD generators."""

    def __init__(self, model, config):
        super().__init__(model, config)
        self.kept, self.normals = [], []

    def end_task(self, x, y):
        share = self.config.get("buffer_total", 0) // self.config["tasks"]
        rows = torch.randperm(len(x))[: self.config.get("buffer") or share or 1000]
        x, y = x[rows], y[rows]
        self.kept.append((x, y))
        self.x, self.y = map(torch.cat, zip(*self.kept, strict=True))
        for label in y.unique() if self.config["memory"] == "svd" else ():
            images = x[y == label].flatten(1)
            basis = torch.linalg.svd(images, full_matrices=False).Vh[:5]
            z = images @ basis.T
            self.normals.append(
                (label, basis, z.mean(0), torch.linalg.cholesky(z.T.cov() + 1e-4 * torch.eye(5)))
            )
        self.stacked = list(map(torch.stack, zip(*self.normals, strict=True)))

    def draw(self):
        count = self.config["replay_size"]
        pick = torch.randint(len(self.normals or self.y), (count,), device=self.device)
        if not self.normals:
            return self.x[pick], self.y[pick]
        labels, basis, mean, root = (part[pick] for part in self.stacked)
        z = mean[:, None] + torch.randn(count, 1, 5) @ root.mT
        return (z @ basis).view(count, *self.x.shape[1:]), labels


class Er(Buffered):
    def loss(self, x, y):
        if self.kept:
            old_x, old_y = self.draw()
            x, y = torch.cat([x, old_x]), torch.cat([y, old_y])
        return super().loss(x, y)


class AGem(Buffered):
    def adjust_gradient(self):
        if self.kept:
            reference = torch.autograd.grad(self.loss(*self.draw()), self.params)
            gradient = [p.grad for p in self.params]
            if (overlap := dot(gradient, reference)) < 0:
                torch._foreach_sub_(gradient, reference, alpha=overlap / dot(reference, reference))


def dot(left, right):
    return float(sum(a.reshape(-1) @ b.reshape(-1) for a, b in zip(left, right, strict=True)))


class Gem(Buffered):
    def adjust_gradient(self):
        if not self.kept:
            return
        rows = torch.stack(
            [parameters_to_vector(torch.autograd.grad(self.loss(*old), self.params)) for old in self.kept]
        )
        g = parameters_to_vector(p.grad for p in self.params)
        if (overlaps := rows @ g).min() < 0:
            q = (rows @ rows.T).double().numpy() + 1e-3 * np.eye(len(rows))
            root = np.linalg.cholesky(q)
            v = 0.5 + nnls(root.T, -np.linalg.solve(root, overlaps.numpy() + 0.5 * q.sum(1)))[0]
            g += torch.from_numpy(v).float() @ rows
            for p, part in zip(self.params, g.split([p.numel() for p in self.params]), strict=True):
                p.grad = part.view_as(p)


class Reservoir(Sgd):
    """ER with an online reservoir, which also keeps logits and losses."""

    def __init__(self, model, config):
        super().__init__(model, config)
        self.capacity, self.seen, self.random = config["buffer_total"], 0, np.random.default_rng(0)

    def draw(self):
        return torch.randperm(min(self.seen, self.capacity))[: self.config["replay_size"]]

    def step(self, x, y):
        if not self.seen:
            self.x, self.y = x.new_zeros(self.capacity, *x.shape[1:]), y.new_zeros(self.capacity)
            self.logits, self.losses = torch.zeros(self.capacity, 10), torch.zeros(self.capacity)
        super().step(x, y)
        for row, chance in enumerate(self.random.random(len(y))):
            self.seen += 1
            slot = self.seen - 1 if self.seen <= self.capacity else int(chance * self.seen)
            if slot < self.capacity:
                self.store(slot, row, x, y)

    def store(self, slot, row, x, y):
        self.x[slot], self.y[slot], self.logits[slot] = x[row], y[row], self.output[row].detach()

    def forward(self, x, *draws):
        self.output = self.model(torch.cat([x, *(self.x[pick] for pick in draws)]))
        return self.output.split([len(x), *map(len, draws)])

    def loss(self, x, y):
        self.forward(x, pick := self.draw())
        return cross_entropy(self.output, torch.cat([y, self.y[pick]]))


class ErTricks(Reservoir):
    def loss(self, x, y):
        self.optimizer.param_groups[0]["lr"] = self.config["lr"] * 0.99997**self.seen
        self.forward(x, pick := self.draw())
        losses = cross_entropy(self.output, torch.cat([y, self.y[pick]]), reduction="none")
        self.fresh, self.losses[pick] = losses.detach().split([len(y), len(pick)])
        return losses.mean()

    def store(self, slot, row, x, y):
        if self.seen > self.capacity:
            counts = torch.bincount(self.y)[self.y].float()
            score = counts - self.losses / (self.losses.mean() * counts.mean())
            slot = int(torch.multinomial(score - score.min() + 1e-9, 1))
        self.x[slot], self.y[slot], self.losses[slot] = x[row], y[row], self.fresh[row]

    def end_task(self, x, y):
        logits, new = self.model(self.x).detach(), one_hot(y.unique(), 10).sum(0).bool()
        minimize(
            lambda t: cross_entropy(torch.where(new, logits * t[0] + t[1], logits).double(), self.y).item(),
            [1, 0],
        )


class DerPP(Reservoir):
    def loss(self, x, y):
        first, second = self.draw(), self.draw()
        new, old, older = self.forward(x, first, second)
        replay = (
            0.2 * mse_loss(old, self.logits[first]) + cross_entropy(older, self.y[second]) if self.seen else 0
        )
        return cross_entropy(new, y) + replay


class ErAce(Reservoir):
    def loss(self, x, y):
        new, old = self.forward(x, pick := self.draw())
        masked = new.masked_fill(one_hot(y, 10).sum(0) == 0, -torch.inf)
        return cross_entropy(masked, y) + (cross_entropy(old, self.y[pick]) if self.seen else 0)


class Hal(Reservoir):
    anchors = None

    def adjust_gradient(self):
        if self.anchors is not None:
            moved = {
                name: p.detach() - self.config["lr"] * p.grad for name, p in self.model.named_parameters()
            }
            target = torch.func.functional_call(self.model, moved, self.anchors)
            (0.1 * mse_loss(self.model(self.anchors), target)).backward()

    def end_task(self, x, y):
        other, labels = copy.deepcopy(self.model), y.unique()
        anchors = torch.rand(len(labels), *x.shape[1:], requires_grad=True)
        for _ in range(100):
            features = self.model[:-1](anchors)
            loss = cross_entropy(self.model[-1](features), labels) - cross_entropy(other(anchors), labels)
            anchors.data -= 0.01 * torch.autograd.grad(loss + 0.1 * features.square().sum(), anchors)[0]
        self.anchors = (
            anchors.detach() if self.anchors is None else torch.cat([self.anchors, anchors.detach()])
        )


class GDumb(Buffered):
    def material(self, train, task):
        Buffered.end_task(self, *train[task])
        repeats = self.config["passes"] * self.config["buffer_total"] // len(self.y)
        return torch.cat([self.x] * repeats), torch.cat([self.y] * repeats)

    def end_task(self, x, y):
        pass


class Icarl(Sgd):
    teacher, exemplars, known = None, (), 0

    def material(self, train, task):
        x, y = train[task]
        self.old, self.known = self.known, int(y.max()) + 1
        labels = [torch.full((len(images),), label) for label, images in enumerate(self.exemplars)]
        self.optimizer.param_groups[0]["weight_decay"] = 2e-5
        return torch.cat([x, *self.exemplars]), torch.cat([y, *labels])

    def loss(self, x, y):
        targets = one_hot(y, self.known).float()
        if self.teacher:
            with torch.no_grad():
                targets[:, : self.old] = self.teacher(x)[:, : self.old].sigmoid()
        return binary_cross_entropy_with_logits(self.model(x)[:, : self.known], targets)

    @torch.no_grad()
    def end_task(self, x, y):
        count = self.config["buffer_total"] // self.known
        self.exemplars = [images[:count] for images in self.exemplars]
        for images in (x[y == label] for label in y.unique()):
            features, picked = normalize(self.model[:-1](images)), []
            for taken in range(1, count + 1):
                picked.append(int((features @ (taken * features.mean(0) - features[picked].sum(0))).argmax()))
            self.exemplars.append(images[picked])
        self.means = normalize(torch.stack([normalize(self.model[:-1](e)).mean(0) for e in self.exemplars]))
        self.teacher = copy.deepcopy(self.model)

    def predict(self, x):
        return normalize(self.model[:-1](x)) @ self.means.T


class Oewc(Sgd):
    stiffness = None

    @torch.no_grad()
    def adjust_gradient(self):
        if self.stiffness:
            drift = torch._foreach_sub(self.params, self.anchor)
            torch._foreach_addcmul_([p.grad for p in self.params], self.stiffness, drift)

    def end_task(self, x, y):
        self.stiffness = self.stiffness or [torch.zeros_like(p) for p in self.params]
        for one_x, one_y in zip(x.split(1), y.split(1), strict=True):
            gradient = torch.autograd.grad(self.loss(one_x, one_y), self.params)
            torch._foreach_addcmul_(self.stiffness, gradient, gradient, value=90 / len(x))
        self.anchor = [p.detach().clone() for p in self.params]


class Si(Oewc):
    def __init__(self, model, config):
        super().__init__(model, config)
        self.credit, self.stiffness = ([torch.zeros_like(p) for p in self.params] for _ in range(2))
        self.anchor = [p.detach().clone() for p in self.params]

    def adjust_gradient(self):
        own = [p.grad.clone() for p in self.params]
        super().adjust_gradient()
        torch._foreach_addcmul_(self.credit, own, [p.grad for p in self.params], value=self.config["lr"])

    @torch.no_grad()
    def end_task(self, x, y):
        for p, credit, stiffness, anchor in zip(
            self.params, self.credit, self.stiffness, self.anchor, strict=True
        ):
            stiffness += 2 * credit.clamp(min=0) / ((p - anchor) ** 2 + 0.9)
            credit.zero_()
            anchor.copy_(p)


def run(model, config, train, test):
    """An iterator over the accuracy matrix's rows. Coded and compact memories are timed as raw buffers."""
    online = ErTricks if config["tricks"] else Reservoir
    loops = {"sgd": Sgd, "joint": Joint, "er": online if "buffer_total" in config else Er, "agem": AGem}
    loops |= {"gem": Gem, "hal": Hal, "icarl": Icarl, "oewc": Oewc, "si": Si}
    loops |= {"derpp": DerPP, "er-ace": ErAce, "gdumb": GDumb}
    return loops[config["rule"]](model, config).run(train, test)
