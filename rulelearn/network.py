"""A transformer that emits attentions over chains, trained through sparse products (Yang and Zhang, Eq. 4).

Every episode of a batch has its own parameters, and its own block of each matrix. Arithmetic is in double
precision, so the order of a sum, which varies with batch and device, never reaches the rules.
"""

import logging
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

from kgstore.graph import Floats, Rows
from rulelearn.episodes import VOCABULARY, Episode
from rulelearn.scoring import SMALL_SHARE
from rulelearn.walks import MAX_HOPS, NO_HOP

SLOTS = 12  # soft rules learned side by side for one target

_WIDTH = 32
_STEPS = 25
_RATE = 0.07
_SHARPNESS = 0.2  # of the logits, so that attentions start near uniform
_EVENNESS = 0.4  # of the weights that a slot gives the examples
_ENTROPY = 0.15  # rewarded, so that a slot also ranks the chains next to its best
_LENGTH_BIAS = 8.0  # a long chain's signal starts faint, so each slot leans toward one length
_QUERIES = MAX_HOPS + 2  # a slot asks for each hop, a landmark and a length
_TOKENS = (SLOTS * _QUERIES, VOCABULARY, VOCABULARY, MAX_HOPS)
_MATRICES = 5  # query, key, value, and the two of the feed-forward layer

log = logging.getLogger("lacq")


@dataclass(frozen=True, eq=False)
class Attentions:
    """What one episode's slots have learned."""

    hops: Floats  # (slots, MAX_HOPS, VOCABULARY), counted from the landmark
    landmarks: Floats  # (slots, VOCABULARY)
    lengths: Floats  # (slots, MAX_HOPS)
    merits: Floats  # (slots,)

    def on(self, tokens: Rows) -> Floats:
        """Each chain's weight in Eq. 4, summed over the slots in proportion to their merit."""
        length = (tokens[:, :-1] != NO_HOP).sum(axis=1)
        weight = self.merits.clip(1e-6).astype(np.float64)[:, None] * self.lengths[:, length - 1]
        weight *= self.landmarks[:, tokens[:, -1]]
        for hop in range(MAX_HOPS):
            chains = np.flatnonzero(length > hop)
            weight[:, chains] *= self.hops[:, hop, tokens[chains, length[chains] - 1 - hop]]
        return np.asarray(weight.sum(axis=0))


def default_device() -> str:
    """CUDA also counts as available on a card that is too old for this build of PyTorch, so an operation is tried."""
    if torch.cuda.is_available():
        try:
            return torch.ones(1, device="cuda").device.type
        except RuntimeError as error:
            log.info("Rules are learned on the CPU, since the GPU failed: %s", str(error).partition("\n")[0])
    return "cpu"


@contextmanager
def _one_thread() -> Iterator[None]:
    """The products are too small to share out, and threads that wait for each other crawl on a busy machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@_one_thread()
def train(episodes: Sequence[Episode], device: str) -> list[Attentions]:
    """Nothing is read back from the device until the last step."""
    batch = _Batch(episodes, device)
    shape = (sum(_TOKENS) + _MATRICES * _WIDTH, _WIDTH)
    start = np.stack([np.random.default_rng(episode.seed).standard_normal(shape) for episode in episodes])
    parameters = torch.tensor(start, device=device, requires_grad=True)
    mean, square = torch.zeros_like(parameters), torch.zeros_like(parameters)
    for step in range(1, _STEPS + 1):
        with torch.enable_grad():
            (gradient,) = torch.autograd.grad(batch.objective(*batch.attentions(parameters)), parameters)
        with torch.no_grad():  # Adam, by hand: torch.optim takes longer to import than a class takes to learn
            mean.lerp_(gradient, 0.2)
            square.lerp_(gradient.square(), 0.1)
            rate = _RATE * math.sqrt(1 - 0.9**step) / (1 - 0.8**step)
            parameters.addcdiv_(mean, square.sqrt() + 1e-8, value=rate)
    attentions = batch.attentions(parameters.detach())
    parts = (part.float().numpy(force=True) for part in (*attentions, batch.merits(*attentions)[0]))
    return [Attentions(*own) for own in zip(*parts, strict=True)]


class _Product(torch.autograd.Function):
    """A sparse matrix times a dense one. Its transpose is built once, not at every backward pass."""

    @staticmethod
    def forward(context: Any, matrix: Tensor, transpose: Tensor, dense: Tensor) -> Tensor:
        context.transpose = transpose
        return matrix @ dense

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, None, Tensor]:
        return None, None, context.transpose @ gradient.contiguous()


class _Blocks:
    """One matrix for each episode, along a diagonal."""

    def __init__(self, blocks: Sequence[sparse.sparray], device: str) -> None:
        matrix = sparse.block_diag(blocks, format="csr")
        self._both = _on_device(matrix, device), _on_device(matrix.T.tocsr(), device)

    def __matmul__(self, dense: Tensor) -> Tensor:
        product: Tensor = _Product.apply(*self._both, dense)
        return product


class _Batch:
    def __init__(self, episodes: Sequence[Episode], device: str) -> None:
        self._kinds = _Blocks([episode.kinds_of_pair for episode in episodes], device)
        self._to_first = _Blocks([episode.first.T for episode in episodes], device)
        self._second = _Blocks([episode.second for episode in episodes], device)
        self._reverse = _Blocks([episode.reverse for episode in episodes], device)
        self._marks = _Blocks([episode.marks for episode in episodes], device)
        self._examples = _Blocks([episode.examples for episode in episodes], device)
        self._contrast = _Blocks([episode.contrast for episode in episodes], device)
        self._to_objects = _Blocks([_column(episode.marks.shape[0]) for episode in episodes], device)
        self._of_examples = _Blocks([_column(len(episode.weights)).T for episode in episodes], device)
        self._weights = torch.tensor(np.concatenate([_resampled(episode) for episode in episodes]), device=device)
        self._kind_bias = torch.tensor(np.array([_unused(e.kinds_of_pair) for e in episodes]), device=device)
        self._mark_bias = torch.tensor(np.array([_mark_bias(episode) for episode in episodes]), device=device)
        self._leaning = torch.tensor(_LENGTH_BIAS * np.eye(MAX_HOPS)[np.arange(SLOTS) % MAX_HOPS], device=device)

    def attentions(self, parameters: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each slot's queries attend to the predicates' embeddings, and then score them."""
        queries, kinds, marks, lengths = _transformer(parameters).split(_TOKENS, dim=1)  # type: ignore[no-untyped-call]
        queries = queries / _WIDTH**0.5 * _SHARPNESS
        for_hops, for_mark, for_length = queries.split([SLOTS * MAX_HOPS, SLOTS, SLOTS], dim=1)
        return (
            (for_hops @ kinds.mT + self._kind_bias).softmax(-1).unflatten(1, (SLOTS, MAX_HOPS)),
            (for_mark @ marks.mT + self._mark_bias).softmax(-1),
            (for_length @ lengths.mT + self._leaning).softmax(-1),
        )

    def merits(self, hops: Tensor, landmarks: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Shaped (episodes, slots): a soft form of `scoring.merit`, and the size of its terms."""
        satisfied = self._scores(hops, landmarks, lengths).tanh()
        recall, chance = self._of_examples @ ((self._examples @ satisfied) * self._weights), self._contrast @ satisfied
        rarity = (chance + SMALL_SHARE).rsqrt()
        return (recall - chance) * rarity, (recall + chance) * rarity

    def objective(self, *attentions: Tensor) -> Tensor:
        """Each slot's merit relative to its own scale, since a long chain's signal starts faint."""
        merits, scale = self.merits(*attentions)
        entropy = torch.stack([-(part * (part + 1e-12).log()).sum() for part in attentions[:2]]).sum()
        return (merits / (scale.detach() + 1e-12)).sum() + _ENTROPY * entropy

    def _scores(self, hops: Tensor, landmarks: Tensor, lengths: Tensor) -> Tensor:
        """Eq. 4, shaped (objects, slots): the weighted count of walks from a landmark to each object."""
        reached = self._marks @ landmarks.mT.flatten(0, 1)
        scores, flow = torch.zeros_like(reached), None
        for hop in range(MAX_HOPS):
            arriving = self._second @ reached
            if flow is not None:  # variables are distinct, so a walk may not turn straight back
                arriving = arriving - self._reverse @ flow
            flow = arriving * (self._kinds @ hops[:, :, hop].mT.flatten(0, 1))
            reached = self._to_first @ flow
            scores = scores + reached * (self._to_objects @ lengths[:, :, hop].contiguous())
        return scores


def _unused(tokens: sparse.csr_array) -> Floats:
    """Shaped (1, VOCABULARY): logits that rule out the columns with no entry."""
    return np.where(tokens.sum(axis=0), 0.0, -1e4)[None]


def _mark_bias(episode: Episode) -> Floats:
    """Any landmark at all matches most walks and would draw every slot, so only one slot of each length may use it."""
    return np.asarray(_unused(episode.marks) - 50.0 * np.outer(np.arange(SLOTS) >= MAX_HOPS, episode.anything))


def _resampled(episode: Episode) -> Floats:
    """Shaped (examples, slots). Each slot weighs the examples differently, and so finds a different chain."""
    weights = np.random.default_rng([*episode.seed, 1]).gamma(_EVENNESS, size=(len(episode.weights), SLOTS))
    weights *= episode.weights[:, None]
    return np.asarray(weights / weights.sum(axis=0))


def _transformer(parameters: Tensor) -> Tensor:
    """One layer, with self-attention over all of an episode's tokens."""
    tokens, matrices = parameters.tensor_split([sum(_TOKENS)], dim=1)
    query, key, value, widen, narrow = (matrices / _WIDTH).chunk(_MATRICES, dim=1)
    normal = functional.layer_norm(tokens, [_WIDTH])
    tokens = tokens + ((normal @ query) @ (normal @ key).mT / _WIDTH**0.5).softmax(-1) @ (normal @ value)
    return torch.baddbmm(tokens, functional.silu(functional.layer_norm(tokens, [_WIDTH]) @ widen), narrow)


def _on_device(matrix: sparse.csr_array, device: str) -> Tensor:
    rows, columns = (torch.from_numpy(part.astype(np.int32)) for part in (matrix.indptr, matrix.indices))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse")  # PyTorch calls the layout a beta, once
        values = torch.from_numpy(matrix.data)
        return torch.sparse_csr_tensor(rows, columns, values, matrix.shape, check_invariants=False).to(device)


def _column(size: int) -> sparse.csr_array:
    return sparse.csr_array(np.ones((size, 1)))
