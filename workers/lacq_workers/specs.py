"""The input of each kind of job, as JSON-serialisable structs."""

from typing import Annotated, Any, Literal

import msgspec

from lacq.core.items import Items
from lacq.training.group import GroupInputs
from lacq.training.scope import Scope
from lacq.workspace.embedding import jobs as embedding
from lacq_workers.records import Token


class RulesSpec(msgspec.Struct, frozen=True, tag="rules", rename={"scope": "view"}):
    """The only spec that crosses the broker. A worker takes no address and no path from it."""

    workspace_id: Token
    graph_version: Token
    scope: Scope
    outline: tuple[int, ...]  # of the sender's table, which the worker's must match
    examples: dict[str, list[Annotated[int, msgspec.Meta(ge=0)]]]  # rows of the table, by class
    seed: int
    files: dict[str, str]  # where in its workspace the sender keeps each class's rules


class AnswerSpec(msgspec.Struct, frozen=True):
    """An `AggregatedAnswer`, with its query spelt out."""

    kind: str
    target: str
    subject: tuple[str, ...]
    low: float
    high: float
    voices: int
    is_synthetic: bool = False


class TrainingSpec(msgspec.Struct, frozen=True, tag="training"):
    inputs: GroupInputs
    aggregates: list[AnswerSpec]


class EmbeddingSpec(msgspec.Struct, frozen=True, tag="embedding"):
    folder: str  # within the workspace
    job: embedding.EmbeddingJob


class BenchmarkSpec(msgspec.Struct, frozen=True, tag="benchmark"):
    name: Literal["gqa", "awa"]
    inputs: dict[str, str]  # absolute paths, by parameter
    output: str
    options: dict[str, Any]


Spec = RulesSpec | TrainingSpec | EmbeddingSpec | BenchmarkSpec


def table_signature(items: Items) -> tuple[int, ...]:
    """The pattern table's shape, its number of entries, and the size of the pool."""
    table = items.patterns.matrix
    return *table.shape, int(table.nnz), int(items.pool.sum())
