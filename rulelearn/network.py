"""A transformer that emits attentions over chains, trained through sparse products (Yang and Zhang, Eq. 4).

With A_k the adjacency matrix of a kind of hop, and c_j the indicator of a terminal, a slot whose attentions over hops,
terminals and lengths are h, t and l scores

    s = sum_n l[n] v_n,   v_0 = sum_j t[j] c_j,   v_n = (sum_k h[n, k] A_k) v_(n-1),

less the walks that turn straight back. tanh(s[x]) is the degree to which object x satisfies the slot's rule.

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

SLOTS = 12  # chains that are learned side by side for one target

_EMBEDDING_SIZE = 32
_STEPS = 25
_LEARNING_RATE = 0.07
_LOGIT_SCALE = 0.2  # so that attentions start near uniform
_DIRICHLET_ALPHA = 0.4  # of the Bayesian bootstrap by which each slot weighs the examples
_ENTROPY_WEIGHT = 0.15  # rewarded, so that a slot also ranks the chains next to its best
_LENGTH_BIAS = 8.0  # a long chain's gradient starts small, so each slot is biased toward one length
_QUERIES = MAX_HOPS + 2  # a slot asks for each hop, a terminal and a length
_TOKENS = (SLOTS * _QUERIES, VOCABULARY, VOCABULARY, MAX_HOPS)
_MATRICES = 5  # query, key, value, and the two of the feed-forward layer

log = logging.getLogger("lacq")


@dataclass(frozen=True, eq=False)
class Attentions:
    """What one episode's slots have learned."""

    hops: Floats  # (slots, MAX_HOPS, VOCABULARY), counted from the terminal
    terminals: Floats  # (slots, VOCABULARY)
    lengths: Floats  # (slots, MAX_HOPS)
    merits: Floats  # (slots,)

    def on(self, tokens: Rows) -> Floats:
        """Each chain's weight in Eq. 4, summed over the slots in proportion to their merit."""
        length = (tokens[:, :-1] != NO_HOP).sum(axis=1)
        weight = self.merits.clip(1e-6).astype(np.float64)[:, None] * self.lengths[:, length - 1]
        weight *= self.terminals[:, tokens[:, -1]]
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
    """Gradient ascent on `_Batch.objective`. Nothing is read back from the device until the last step."""
    batch = _Batch(episodes, device)
    shape = (sum(_TOKENS) + _MATRICES * _EMBEDDING_SIZE, _EMBEDDING_SIZE)
    start = np.stack([np.random.default_rng(episode.seed).standard_normal(shape) for episode in episodes])
    parameters = torch.tensor(start, device=device, requires_grad=True)
    mean, square = torch.zeros_like(parameters), torch.zeros_like(parameters)
    for step in range(1, _STEPS + 1):
        with torch.enable_grad():
            (gradient,) = torch.autograd.grad(batch.objective(*batch.attentions(parameters)), parameters)
        with torch.no_grad():  # Adam, by hand: torch.optim takes longer to import than a class takes to learn
            mean.lerp_(gradient, 0.2)
            square.lerp_(gradient.square(), 0.1)
            rate = _LEARNING_RATE * math.sqrt(1 - 0.9**step) / (1 - 0.8**step)
            parameters.addcdiv_(mean, square.sqrt() + 1e-8, value=rate)
    attentions = batch.attentions(parameters.detach())
    parts = (part.float().numpy(force=True) for part in (*attentions, batch.merits(*attentions)[0]))
    return [Attentions(*own) for own in zip(*parts, strict=True)]


class _SparseProduct(torch.autograd.Function):
    """A sparse matrix times a dense one. Its transpose is built once, not at every backward pass."""

    @staticmethod
    def forward(context: Any, matrix: Tensor, transpose: Tensor, dense: Tensor) -> Tensor:
        context.transpose = transpose
        return matrix @ dense

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, None, Tensor]:
        return None, None, context.transpose @ gradient.contiguous()


class _BlockDiagonal:
    """One matrix for each episode, along a diagonal."""

    def __init__(self, blocks: Sequence[sparse.sparray], device: str) -> None:
        matrix = sparse.block_diag(blocks, format="csr")
        self._both = _on_device(matrix, device), _on_device(matrix.T.tocsr(), device)

    def __matmul__(self, dense: Tensor) -> Tensor:
        product: Tensor = _SparseProduct.apply(*self._both, dense)
        return product


class _Batch:
    """Some episodes as block-diagonal matrices on a device."""

    def __init__(self, episodes: Sequence[Episode], device: str) -> None:
        self._kinds = _BlockDiagonal([episode.kinds_of_pair for episode in episodes], device)
        self._to_first = _BlockDiagonal([episode.first.T for episode in episodes], device)
        self._second = _BlockDiagonal([episode.second for episode in episodes], device)
        self._reverse = _BlockDiagonal([episode.reverse for episode in episodes], device)
        self._terminals = _BlockDiagonal([episode.is_terminal for episode in episodes], device)
        self._examples = _BlockDiagonal([episode.examples for episode in episodes], device)
        self._contrast = _BlockDiagonal([episode.contrast for episode in episodes], device)
        self._to_objects = _BlockDiagonal([_column(episode.is_terminal.shape[0]) for episode in episodes], device)
        self._of_examples = _BlockDiagonal([_column(len(episode.weights)).T for episode in episodes], device)
        self._weights = torch.tensor(np.concatenate([*map(_bootstrap_weights, episodes)]), device=device)
        self._kind_bias = torch.tensor(np.array([_mask_logits(e.kinds_of_pair) for e in episodes]), device=device)
        self._terminal_bias = torch.tensor(np.array([_terminal_bias(episode) for episode in episodes]), device=device)
        self._length_bias = torch.tensor(_LENGTH_BIAS * np.eye(MAX_HOPS)[np.arange(SLOTS) % MAX_HOPS], device=device)

    def attentions(self, parameters: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The first three arrays of `Attentions`, with a leading axis of episodes."""
        queries, kinds, terminals, lengths = _transformer(parameters).split(_TOKENS, dim=1)  # type: ignore[no-untyped-call]
        queries = queries / _EMBEDDING_SIZE**0.5 * _LOGIT_SCALE
        for_hops, for_terminal, for_length = queries.split([SLOTS * MAX_HOPS, SLOTS, SLOTS], dim=1)
        return (
            (for_hops @ kinds.mT + self._kind_bias).softmax(-1).unflatten(1, (SLOTS, MAX_HOPS)),
            (for_terminal @ terminals.mT + self._terminal_bias).softmax(-1),
            (for_length @ lengths.mT + self._length_bias).softmax(-1),
        )

    def merits(self, hops: Tensor, terminals: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Shaped (episodes, slots): a soft `scoring.merit`, (recall - chance) / sqrt(chance), and its scale."""
        satisfied = self._scores(hops, terminals, lengths).tanh()
        recall, chance = self._of_examples @ ((self._examples @ satisfied) * self._weights), self._contrast @ satisfied
        rarity = (chance + SMALL_SHARE).rsqrt()
        return (recall - chance) * rarity, (recall + chance) * rarity

    def objective(self, *attentions: Tensor) -> Tensor:
        """Each slot's merit relative to its own scale, since a long chain's gradient starts small."""
        merits, scale = self.merits(*attentions)
        entropy = torch.stack([-(part * (part + 1e-12).log()).sum() for part in attentions[:2]]).sum()
        return (merits / (scale.detach() + 1e-12)).sum() + _ENTROPY_WEIGHT * entropy

    def _scores(self, hops: Tensor, terminals: Tensor, lengths: Tensor) -> Tensor:
        """Eq. 4, shaped (objects, slots): the weighted count of walks from a terminal to each object."""
        reached = self._terminals @ terminals.mT.flatten(0, 1)
        scores, flow = torch.zeros_like(reached), None
        for hop in range(MAX_HOPS):
            arriving = self._second @ reached
            if flow is not None:  # variables are distinct, so a walk may not turn straight back
                arriving = arriving - self._reverse @ flow
            flow = arriving * (self._kinds @ hops[:, :, hop].mT.flatten(0, 1))
            reached = self._to_first @ flow
            scores = scores + reached * (self._to_objects @ lengths[:, :, hop].contiguous())
        return scores


def _mask_logits(tokens: sparse.csr_array) -> Floats:
    """Shaped (1, VOCABULARY): logits that rule out the columns with no entry."""
    return np.where(tokens.sum(axis=0), 0.0, -1e4)[None]


def _terminal_bias(episode: Episode) -> Floats:
    """Any terminal at all matches most walks and would draw every slot, so only one slot of each length may use it."""
    is_barred = np.outer(np.arange(SLOTS) >= MAX_HOPS, episode.anything)
    return np.asarray(_mask_logits(episode.is_terminal) - 50.0 * is_barred)


def _bootstrap_weights(episode: Episode) -> Floats:
    """Shaped (examples, slots). Each slot weighs the examples differently, and so finds a different chain."""
    weights = np.random.default_rng([*episode.seed, 1]).gamma(_DIRICHLET_ALPHA, size=(len(episode.weights), SLOTS))
    weights *= episode.weights[:, None]
    return np.asarray(weights / weights.sum(axis=0))


def _transformer(parameters: Tensor) -> Tensor:
    """One layer of self-attention over queries and predicate embeddings. Shaped (episodes, tokens, embedding)."""
    tokens, matrices = parameters.tensor_split([sum(_TOKENS)], dim=1)
    query, key, value, widen, narrow = (matrices / _EMBEDDING_SIZE).chunk(_MATRICES, dim=1)
    normal = functional.layer_norm(tokens, [_EMBEDDING_SIZE])
    tokens = tokens + ((normal @ query) @ (normal @ key).mT / _EMBEDDING_SIZE**0.5).softmax(-1) @ (normal @ value)
    return torch.baddbmm(tokens, functional.silu(functional.layer_norm(tokens, [_EMBEDDING_SIZE]) @ widen), narrow)


def _on_device(matrix: sparse.csr_array, device: str) -> Tensor:
    rows, columns = (torch.from_numpy(part.astype(np.int32)) for part in (matrix.indptr, matrix.indices))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse")  # PyTorch calls the layout a beta, once
        values = torch.from_numpy(matrix.data)
        return torch.sparse_csr_tensor(rows, columns, values, matrix.shape, check_invariants=False).to(device)


def _column(size: int) -> sparse.csr_array:
    return sparse.csr_array(np.ones((size, 1)))
