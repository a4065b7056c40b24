"""The looks of a workspace's objects, where an image-text model made its features."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from kgstore.graph import Looks, Snapshot
from kgstore.progress import Progress, silent, stage
from kgstore.records import Answer, LookMembers
from lacq.core.array_cache import kept_array
from lacq.core.looks import everyday_looks
from lacq.questions.similarity import SimilarityQuery
from lacq.workspace.appearance import load_appearance
from lacq.workspace.embedding.text import noun_vectors, text_model_of
from lacq.workspace.features import features_version
from lacq.workspace.workspace import Workspace, digest


def snapshot_with_looks(workspace: Workspace, progress: Progress = silent) -> Snapshot:
    """The looks are worked out once for each version of the graph and of the features."""
    snapshot, version = workspace.snapshot(), features_version(workspace)
    recipe, appearance = text_model_of(workspace), load_appearance(workspace)
    if recipe is None or appearance is None:
        return snapshot
    table = everyday_looks()

    def bits() -> NDArray[np.uint8]:
        vocabulary = noun_vectors(workspace, recipe, progress)
        with stage(progress, "Recognising everyday things"):
            return table.looks_of(appearance, vocabulary).bits

    key = [snapshot.version, version, recipe.checksum, table.rates.tobytes()]
    looks = Looks(table.phrases, kept_array(workspace.cache_folder("looks", key, keep=2), "bits", bits))
    return replace(snapshot, nameless=replace(snapshot.nameless, looks=looks))


def look_members(workspace: Workspace, phrase: str) -> LookMembers:
    """What the store needs to count a look."""
    snapshot = snapshot_with_looks(workspace)
    rows = snapshot.nameless.with_look(phrase)
    return LookMembers(digest([snapshot.version, rows.tobytes()]), snapshot.nameless.object_ids.take(rows))


def noun_comparisons(workspace: Workspace, answers: Iterable[Answer], known: Collection[str]) -> set[Answer]:
    """Those that compare a class with two everyday nouns. A taught class that shares a noun's name is not meant."""
    compared = (answer for answer in answers if answer.kind == SimilarityQuery.kind)
    found = {answer for answer in compared if everyday_looks().is_noun_comparison(answer.subject, known)}
    return found if found and text_model_of(workspace) else set()
