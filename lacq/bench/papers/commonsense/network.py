"""The paper's learner: one multi-class network over all targets and a background class."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from kgstore.graph import Floats, Rows

Weights = dict[str, Tensor]

_CHECKS = 12  # how often in a run the validation set is consulted


@dataclass(frozen=True)
class NetworkSettings:
    """How a network is trained."""

    hidden: tuple[int, ...] = (256,)
    steps: int = 300
    batch: int = 256
    rate: float = 0.003
    decay: float = 0.6
    noise: float = 0.7  # the spread of the random factor on each input, as in dropout
    negative_weight: float = 1.0


@dataclass(frozen=True, eq=False)
class Labelled:
    """Inputs, each with the index of a class."""

    inputs: Floats
    classes: Rows

    def __len__(self) -> int:
        return len(self.classes)


def new_body(width: int, training: NetworkSettings, random: np.random.Generator) -> Weights:
    """The hidden layers, with He's initial weights."""
    body: Weights = {}
    for layer, (before, after) in enumerate(pairwise((width, *training.hidden))):
        weight = random.standard_normal((after, before), dtype=np.float32) * (2 / max(before, 1)) ** 0.5
        body |= {f"{layer}.weight": torch.from_numpy(weight), f"{layer}.bias": torch.zeros(after)}
    return body


def with_head(body: Weights, classes: int) -> Weights:
    """A last layer of zeros suits any number of classes, in any order."""
    layer = len(body) // 2
    width = len(body[f"{layer - 1}.bias"])
    return {**body, f"{layer}.weight": torch.zeros(classes, width), f"{layer}.bias": torch.zeros(classes)}


def without_head(weights: Weights) -> Weights:
    return {name: tensor for name, tensor in weights.items() if not name.startswith(f"{len(weights) // 2 - 1}.")}


def logits(weights: Mapping[str, Tensor], inputs: Tensor) -> Tensor:
    for layer in range(len(weights) // 2):
        inputs = functional.linear(
            inputs.relu() if layer else inputs, weights[f"{layer}.weight"], weights[f"{layer}.bias"]
        )
    return inputs


def train(
    start: Weights,
    members: Labelled,
    training: NetworkSettings,
    random: np.random.Generator,
    *,
    negatives: Labelled | None = None,
    validation: Labelled | None = None,
) -> Weights:
    """Minimise cross-entropy. An input in `negatives` is known only not to be of its class.

    With a validation set, the result is the weights that did best on it.
    """
    weights = {name: tensor.clone().requires_grad_() for name, tensor in start.items()}
    optimiser = torch.optim.AdamW(weights.values(), training.rate, weight_decay=training.decay, fused=True)
    best, best_accuracy = start, -1.0
    for step in range(1, training.steps + 1):
        optimiser.param_groups[0]["lr"] = training.rate * (1 - (step - 1) / training.steps)
        optimiser.zero_grad()
        _loss(weights, members, negatives, training, random).backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        if step * _CHECKS % training.steps < _CHECKS:
            accuracy = target_accuracy(weights, validation) if validation else 0.0
            if accuracy >= best_accuracy:
                best, best_accuracy = {name: tensor.detach().clone() for name, tensor in weights.items()}, accuracy
    return best


@torch.no_grad()
def target_accuracy(weights: Weights, labelled: Labelled) -> float:
    """Top-1 accuracy among the targets: the last class, the background, cannot win."""
    scores = logits(weights, torch.from_numpy(labelled.inputs))[:, :-1].numpy()
    return float(np.mean(scores.argmax(axis=1) == labelled.classes))


def _loss(
    weights: Weights,
    members: Labelled,
    negatives: Labelled | None,
    training: NetworkSettings,
    random: np.random.Generator,
) -> Tensor:
    def draw(labelled: Labelled, count: int) -> tuple[Tensor, Tensor]:
        rows = random.integers(len(labelled), size=count)
        inputs = labelled.inputs[rows]
        inputs *= 1 + (random.random(inputs.shape, dtype=np.float32) - 0.5) * (12**0.5 * training.noise)
        return logits(weights, torch.from_numpy(inputs)), torch.from_numpy(labelled.classes[rows]).long()

    loss = functional.cross_entropy(*draw(members, training.batch))
    if negatives:
        scores, classes = draw(negatives, training.batch // 2)
        chances = scores.softmax(dim=1).gather(1, classes[:, None])
        loss = loss - training.negative_weight * len(negatives) / len(members) * (1 + 1e-6 - chances).log().mean()
    return loss
