"""Copying one store into another, whole or as a sample. The destination is emptied first."""

from collections.abc import Collection
from dataclasses import replace

import pyarrow as pa

from kgstore.comparing import among
from kgstore.merging import of_images
from kgstore.progress import Progress, silent
from kgstore.records import Answer
from kgstore.scenes import Scenes
from kgstore.stores.store import Store


def copy_store(source: Store, destination: Store, progress: Progress = silent) -> list[Answer]:
    """Copy everything, with the version and the answers' numbers. Returns the answers that were copied."""
    progress("Reading the store", 0, None)
    destination.database.clear()
    destination.look_members = source.look_members
    version, known = source.version(), source.known()
    destination.load(source.scenes(), known=known, progress=progress, version=version)
    answers = source.answers()
    destination.put_class_specs(source.class_specs())
    _add_answers(source, destination, answers, progress)
    names = source.fingerprints()
    for done, publication in enumerate(filter(None, map(source.publication, names))):
        progress("Copying labels", done, len(names))
        destination.publish(publication)
    return answers


def catch_up(source: Store, destination: Store, copied: list[Answer]) -> None:
    """Bring over what people did in the source while it was being copied."""
    answers, specs = source.answers(), set(destination.class_specs())
    destination.put_class_specs([spec for spec in source.class_specs() if spec not in specs])
    for before, now in zip(copied, answers, strict=False):
        if now.withdrawn and not before.withdrawn:
            destination.withdraw(now.number)
    _add_answers(source, destination, answers[len(copied) :], silent)


def copy_sample(source: Store, destination: Store, names: Collection[str], labels: int) -> None:
    """Copy some classes with their rules, their answers, their most probable labels, and those labels' images."""
    order = [("probability", "descending"), ("id", "ascending")]
    publications = [
        replace(publication, labels=publication.labels.sort_by(order)[:labels])
        for publication in filter(None, map(source.publication, names))
    ]
    labelled = [object_id for publication in publications for object_id in publication.labels["id"].to_pylist()]
    destination.database.clear()
    destination.look_members = source.look_members
    destination.load(_images_with(source.scenes(), labelled) if labelled else Scenes.empty(), known=names)
    destination.put_class_specs([spec for spec in source.class_specs() if spec.name in names])
    answers = [answer for answer in source.answers() if answer.target in names and not answer.withdrawn]
    _add_answers(source, destination, answers, silent)
    for publication in publications:
        destination.publish(publication)


def _add_answers(source: Store, destination: Store, answers: list[Answer], progress: Progress) -> None:
    progress("Copying answers", 0, len(answers))
    destination.revise(add=answers, rules=source.asked_rules())


def _images_with(scenes: Scenes, object_ids: list[str]) -> Scenes:
    is_wanted = among(scenes.objects["id"], pa.array(object_ids))
    return of_images(scenes, scenes.objects["image_id"].filter(is_wanted))
