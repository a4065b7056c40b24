"""MAML (Finn et al., 2017): starting weights from which a few gradient steps learn new classes."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lacq.bench.papers.commonsense.network import Labelled, Weights, logits, with_head


@dataclass(frozen=True)
class MetaTraining:
    """Each episode learns `ways` known classes from `shots` items each, and is judged on as many others."""

    episodes: int = 200
    ways: int = 20
    shots: int = 5
    inner_steps: int = 2
    inner_rate: float = 0.3
    outer_rate: float = 0.001


def meta_train(start: Weights, known: Labelled, settings: MetaTraining, random: np.random.Generator) -> Weights:
    """The hidden layers after second-order MAML on the known classes."""
    groups = [np.flatnonzero(known.classes == index) for index in np.unique(known.classes)]
    ways = min(settings.ways, len(groups))
    if ways < 2:
        return start
    body = {name: tensor.clone().requires_grad_() for name, tensor in start.items()}
    optimiser = torch.optim.Adam(body.values(), settings.outer_rate, fused=True)
    classes = torch.arange(ways).repeat_interleave(settings.shots)
    for _ in range(settings.episodes):
        chosen = random.permutation(len(groups))[:ways]
        rows = np.hstack([random.choice(groups[index], (2, settings.shots)) for index in chosen])
        support, query = torch.from_numpy(known.inputs[rows])
        adapted = _adapt(with_head(body, ways), support, classes, settings)
        optimiser.zero_grad()
        functional.cross_entropy(logits(adapted, query), classes).backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(body.values(), 1.0)
        optimiser.step()
    return {name: tensor.detach() for name, tensor in body.items()}


def _adapt(weights: Weights, inputs: Tensor, classes: Tensor, settings: MetaTraining) -> Weights:
    for _ in range(settings.inner_steps):
        tensors = [tensor.requires_grad_() for tensor in weights.values()]
        loss = functional.cross_entropy(logits(weights, inputs), classes)
        gradients = torch.autograd.grad(loss, tensors, create_graph=True)
        weights = {
            name: weights[name] - settings.inner_rate * gradient
            for name, gradient in zip(weights, gradients, strict=True)
        }
    return weights
