"""Copying one store into another, whole or as a sample. The destination is emptied first."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from kgstore.progress import Progress, silent
from kgstore.records import Answer
from kgstore.scenes import Scenes
from kgstore.stores.cypher_store import CypherStore


def copy_store(source: CypherStore, destination: CypherStore, progress: Progress = silent) -> list[Answer]:
    """Copy everything, with the version and the answers' numbers. Returns the answers that were copied."""
    progress("Reading the store", 0, None)
    destination.database.clear()
    version, known = source.version(), source.known()
    destination.load(source.scenes(), known=known, progress=progress, version=version)
    answers = source.answers()
    destination.put_class_specs(source.class_specs())
    _add_answers(source, destination, answers, progress)
    names = source.fingerprints()
    for done, outcome in enumerate(filter(None, map(source.outcome, names))):
        progress("Copying labels", done, len(names))
        destination.publish(outcome)
    return answers


def catch_up(source: CypherStore, destination: CypherStore, copied: list[Answer]) -> None:
    """Bring over what people did in the source while it was being copied."""
    answers, specs = source.answers(), set(destination.class_specs())
    destination.put_class_specs([spec for spec in source.class_specs() if spec not in specs])
    for before, now in zip(copied, answers, strict=False):
        if now.withdrawn and not before.withdrawn:
            destination.withdraw(now.number)
    _add_answers(source, destination, answers[len(copied) :], silent)


def copy_sample(source: CypherStore, destination: CypherStore, names: Collection[str], labels: int) -> None:
    """Copy some classes with their rules, their answers, their most probable labels, and those labels' images."""
    order = [("probability", "descending"), ("id", "ascending")]
    outcomes = [
        replace(outcome, labels=outcome.labels.sort_by(order)[:labels])
        for outcome in filter(None, map(source.outcome, names))
    ]
    labelled = [object_id for outcome in outcomes for object_id in outcome.labels["id"].to_pylist()]
    destination.database.clear()
    destination.load(_around(source.scenes(), labelled) if labelled else Scenes.empty(), known=names)
    destination.put_class_specs([spec for spec in source.class_specs() if spec.name in names])
    answers = [answer for answer in source.answers() if answer.target in names and not answer.withdrawn]
    _add_answers(source, destination, answers, silent)
    for outcome in outcomes:
        destination.publish(outcome)


def _add_answers(source: CypherStore, destination: CypherStore, answers: list[Answer], progress: Progress) -> None:
    progress("Copying answers", 0, len(answers))
    destination.revise(add=answers, rules=source.asked_rules())


def _around(scenes: Scenes, object_ids: Iterable[str]) -> Scenes:
    """The whole images that hold these objects."""

    def having(table: pa.Table, column: str, values: pa.ChunkedArray) -> pa.Table:
        return table.filter(pc.is_in(table[column], values.combine_chunks()))

    image_ids = having(scenes.objects, "id", pa.chunked_array([object_ids], pa.string()))["image_id"]
    objects = having(scenes.objects, "image_id", image_ids)
    return Scenes(having(scenes.images, "id", image_ids), objects, having(scenes.edges, "subject_id", objects["id"]))
