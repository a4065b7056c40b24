"""A fully labelled dataset as the labels benchmark sees it: a few names are known, and the rest are withheld."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kgstore.errors import InputError
from kgstore.features import Features
from kgstore.graph import Floats, Graph, Snapshot
from kgstore.matrices import snapshot_of
from kgstore.progress import Progress
from kgstore.readers import read_dataset, read_features
from kgstore.readers.name_lists import read_names
from kgstore.readers.source import existing_file
from kgstore.scenes import Scenes
from lacq.bench.results import digest
from lacq.core.array_cache import kept_array
from lacq.core.items import Appearance
from lacq.core.looks import everyday_looks
from lacq.core.strategy import TextVectors
from lacq.workspace.embedding.recipe import DINOV2, TEXT_MODEL, joined_vectors, recipe_for
from lacq.workspace.embedding.run import embed_scenes, photograph_folders
from lacq.workspace.embedding.text import encode_texts, prompt_for
from lacq.workspace.workspace import Location

MIN_BOXES = 30
FEATURE_FILES = {TEXT_MODEL: "siglip2.npz", DINOV2: "dinov2.npz"}

_TEMPERATURE = 112.7  # of TEXT_MODEL, for stored vectors of length 1


@dataclass(frozen=True, eq=False)
class LabelledData:
    """`vectors` have a row for each of the snapshot's objects, which is zero where it has no features."""

    snapshot: Snapshot
    known: tuple[str, ...]
    targets: tuple[str, ...]
    order: np.ndarray  # the objects' rows in the order of the dataset's files, by which examples are drawn
    vectors: Mapping[str, Floats]  # by model
    text: TextVectors  # of the targets, and of a meaningless name for each

    @property
    def joined(self) -> Floats:
        """What `lacq embed` makes."""
        return joined_vectors(list(self.vectors.values()))

    def appearance(self, vectors: Floats) -> Appearance:
        return Appearance(vectors, np.where(vectors.any(axis=1), np.arange(len(vectors)), -1))

    def with_looks(self) -> "LabelledData":
        if not self.text.looks:
            return self
        appearance, vocabulary = self.appearance(self.vectors[TEXT_MODEL]), self.text.vocabulary * self.text.temperature
        graph = self.text.looks.added_to(self.snapshot.nameless, appearance, vocabulary)
        return replace(self, snapshot=replace(self.snapshot, nameless=graph))

    def with_meaningless_names(self) -> TextVectors:
        names = {name: self.text.names[meaningless_name(at)] for at, name in enumerate(self.targets)}
        return replace(self.text, names=names)


def meaningless_name(index: int) -> str:
    return f"part {17 + index}"


def names_of(folder: Path, snapshot: Snapshot) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The known names and the targets: those in `known.txt` and `targets.txt`, or else by the number of boxes."""
    counts = dict(snapshot.by_frequency())
    known, targets = (_listed(folder / name, counts) for name in ("known.txt", "targets.txt"))
    if known is None:
        known = [name for name in counts if name not in (targets or ())][:1]
    if targets is None:
        targets = [name for name, count in counts.items() if count >= MIN_BOXES and name not in known]
    if not targets:
        raise InputError(
            f"{folder}: no class has {MIN_BOXES} boxes, apart from the known ones; list some in targets.txt"
        )
    for name in targets:
        if name in known or counts[name] < 2:
            raise InputError(f"{folder / 'targets.txt'}: {name!r} is known, or has only one box, so it is no target")
    return tuple(known), tuple(targets)


def vectors_for(
    scenes: Scenes, graph: Graph, files: Path | None, photographs: tuple[str, ...], kept: Path, progress: Progress
) -> dict[str, Floats]:
    """By model: from its file in `files`, or else embedded once and kept."""

    def aligned(features: Features) -> Floats:
        return Appearance.of(graph, features).at(np.arange(len(graph))).astype(np.float16)

    def vectors(model: str, name: str) -> Floats:
        if files and (files / name).exists():
            return aligned(read_features(files / name, scenes))
        if not photographs:
            raise InputError(f"there is no {name} beside the dataset, and no photographs to embed; give --images DIR")
        key = digest(model, photographs, graph.object_ids, graph.image_files, graph.boxes)
        return kept_array(
            kept, key, lambda: aligned(embed_scenes(graph, recipe_for(model), photographs, Counter(), progress))
        )

    kept.mkdir(parents=True, exist_ok=True)
    return {model: vectors(model, name) for model, name in FEATURE_FILES.items()}


def text_for(
    targets: Sequence[str], snapshot: Snapshot, stored: Path | None, kept: Path, progress: Progress
) -> TextVectors:
    """From the text encoder, or from `stored` vectors, of which those that name nothing here are the vocabulary."""
    words = [*targets, *map(meaningless_name, range(len(targets)))]
    if stored is None:

        def encoded(texts: Sequence[str]) -> Floats:
            prompts = [*map(prompt_for, texts)]
            return kept_array(kept, digest(prompts), lambda: encode_texts(recipe_for(TEXT_MODEL), prompts, progress))

        looks = everyday_looks()
        return TextVectors.of(dict(zip(words, encoded(words), strict=True)), encoded(looks.nouns), looks)
    try:
        with np.load(stored) as content:
            by_name = dict(
                zip(content["names"].tolist(), _TEMPERATURE * content["features"].astype(float), strict=True)
            )
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{stored} is no .npz of `names` and `features`: {error}") from error
    vocabulary = [vector for name, vector in by_name.items() if name not in snapshot.names]
    if (lacking := set(targets).difference(by_name)) or not vocabulary:
        raise InputError(f"{stored} has no vector for {min(lacking, default='any name outside the dataset')}")
    return TextVectors.of({name: by_name[name] for name in words if name in by_name}, np.array(vocabulary))


def read_labelled(
    path: Location, images: Location | None, name_vectors: Location | None, kept: Path, progress: Progress
) -> tuple[LabelledData, Scenes, tuple[str, ...]]:
    """Also the scenes as they were read, and the folders of photographs. Vectors are kept in `kept`."""
    dataset = read_dataset(path, images=images, progress=progress)
    folder = Path(path) if Path(path).is_dir() else Path(path).parent
    found = images or dataset.photographs or next((each for each in [folder / "images"] if each.is_dir()), None)
    scenes, snapshot, photographs = (
        dataset.scenes,
        snapshot_of(dataset.scenes),
        photograph_folders(found) if found else (),
    )
    if snapshot.has_unnamed:
        raise InputError(f"{folder}: some boxes have no name, and the benchmark needs the truth about every one")
    known, targets = names_of(folder, snapshot)
    vectors = vectors_for(scenes, snapshot.nameless, folder, photographs, kept, progress)
    text = text_for(targets, snapshot, None if name_vectors is None else Path(name_vectors), kept, progress)
    data = LabelledData(snapshot, known, targets, snapshot.nameless.rows_of(scenes.objects["id"]), vectors, text)
    return data.with_looks(), scenes, photographs


def _listed(path: Path, counts: Mapping[str, int]) -> list[str] | None:
    if not path.exists():
        return None
    names = read_names(existing_file(path))
    if unknown := [name for name in names if name not in counts]:
        raise InputError(f"{path}: no box is named {unknown[0]!r}")
    return names
