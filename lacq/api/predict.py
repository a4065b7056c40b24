"""Labelling the boxes of new scenes with a trained model. Nothing is added to a workspace."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa

from kgstore.checking import check
from kgstore.comparing import among
from kgstore.errors import InputError, did_you_mean
from kgstore.features import Features
from kgstore.graph import Graph, Snapshot
from kgstore.matrices import snapshot_of
from kgstore.progress import Progress, silent, stage
from kgstore.readers import Dataset, read_dataset, read_features
from kgstore.readers.photo_paths import PhotoFinder
from kgstore.renaming import renamed
from kgstore.scenes import Scenes
from kgstore.writers.labelling import Labelling
from lacq.api.export import ExportReport, Output, checked_probability, ranking_of, showing, table_of
from lacq.api.saved_model import SavedModel
from lacq.core.conflicts import Competitor, claims_of
from lacq.core.items import Appearance, item_rows
from lacq.core.labels import EXAMPLE, MODEL, Labels
from lacq.core.metrics import LABEL_THRESHOLD
from lacq.core.strategy import Predictor
from lacq.model.batch import ClassifierBatch
from lacq.training.cascade import Cascade, Stage
from lacq.training.executor import Executor
from lacq.training.scope import with_labels
from lacq.training.trainer import Trainer
from lacq.workspace.embedding.run import embed_scenes, photograph_folders
from lacq.workspace.workspace import Location, Workspace

log = logging.getLogger("lacq")


class Model:
    """Every group's classifier, in memory. `load_model` makes one."""

    def __init__(self, saved: SavedModel, embedding_model: Location | None = None) -> None:
        self._about = saved.description
        self._classifiers = saved.classifiers()
        self._recipe = self._about.embedding
        if self._recipe is not None and embedding_model is not None:
            self._recipe = self._recipe.located_at(str(embedding_model))

    @property
    def classes(self) -> tuple[str, ...]:
        return self._about.classes

    @property
    def relations(self) -> tuple[str, ...]:
        return self._about.relations

    def predict(
        self,
        scenes: Location | Scenes,
        *,
        features: Location | Features | None = None,
        images: Location | None = None,
        min_probability: float = LABEL_THRESHOLD,
        only: Sequence[str] = (),
        progress: Progress = silent,
    ) -> pa.Table:
        """The labels of a dataset in any format that lacq reads, in the columns of a CSV export.

        A table holds classes or relations. It holds the relations if there is no class, or `only` names none.
        """
        threshold = checked_probability(min_probability)
        return table_of(self.labelling(scenes, features, images, threshold, progress, only=only))

    def labelling(
        self,
        source: Location | Scenes,
        features: Location | Features | None,
        images: Location | None,
        min_probability: float,
        progress: Progress,
        *,
        for_training: bool = False,
        only: Sequence[str] = (),
    ) -> Labelling:
        names = dict.fromkeys([only] if isinstance(only, str) else only or self._about.names)
        for name in (name for name in names if name not in self._about.names):
            raise InputError(f"the model does not label {name!r}{did_you_mean(name, self._about.names)}")
        given = () if images is None else photograph_folders(images)
        dataset = self._read(source, features, images, progress)
        folders = (*given, *([str(dataset.photographs)] if dataset.photographs else []))
        scenes, snapshot, left_out = dataset.scenes, snapshot_of(dataset.scenes), Counter(dataset.left_out)
        vectors = self._features(dataset, snapshot.nameless, folders, left_out, progress)
        with stage(progress, "Labelling"):
            labels = label_scenes(self._about.stages, self._classifiers, snapshot, vectors)
        scope = self._about.stages[-1].scope
        return Labelling(
            graph=snapshot.nameless,
            classes=tuple(name for name in names if name in self.classes),
            relations=tuple(name for name in names if name in self.relations),
            ranking=lambda name: ranking_of(labels[name], min_probability),
            scenes=lambda: showing(scenes, scope.known) if for_training and scope.simulated else scenes,
            photograph=PhotoFinder(folders, snapshot.nameless.image_files.to_pylist()),
            records=dataset.records,
            for_training=for_training,
            left_out=left_out,
        )

    def _read(
        self,
        source: Location | Scenes,
        features: Location | Features | None,
        images: Location | None,
        progress: Progress,
    ) -> Dataset:
        in_memory, path = (features, None) if isinstance(features, Features) else (None, features)
        if isinstance(source, Scenes):
            left_out = Counter[str]()
            scenes = check(renamed(source, self._about.synonyms), left_out)
            dataset = Dataset("scenes", scenes, None if path is None else read_features(path, scenes), +left_out)
        else:
            dataset = read_dataset(
                source, features=path, images=images, synonyms=self._about.synonyms, progress=progress
            )
        return dataset if in_memory is None else replace(dataset, features=in_memory)

    def _features(
        self, dataset: Dataset, graph: Graph, folders: tuple[str, ...], left_out: Counter[str], progress: Progress
    ) -> Features | None:
        features, dimensions = dataset.features, self._about.dimensions
        if dimensions is None:
            if features is not None:
                log.info("The model was trained without features, so it does not use these.")
            return None
        recipe = self._recipe if self._recipe and not self._recipe.is_given else None
        if features is None and folders and recipe:
            return embed_scenes(graph, recipe, folders, left_out, progress)
        if features is None:
            remedy = "--images DIR or --features F" if recipe else "--features F, made as they were for training"
            raise InputError(f"the model was trained on features, and these scenes have none; give {remedy}")
        if features.vectors.shape[1] != dimensions:
            raise InputError(f"the model needs features of {dimensions} dimensions, not {features.vectors.shape[1]}")
        if lacking := int(np.sum(~among(graph.object_ids, features.ids))):
            log.info(f"{lacking:,} of the objects have no features, so only their scenes speak for them.")
        return features


def label_scenes(
    stages: Sequence[Stage], classifiers: Sequence[Predictor], snapshot: Snapshot, features: Features | None
) -> Mapping[str, Labels]:
    """Each class's labels, from one classifier for each stage."""
    appearance = None if features is None else Appearance.of(snapshot.nameless, features)
    cascade, own = Cascade(stages), dict[Competitor, Labels]()
    for scope, run in groupby(zip(stages, classifiers, strict=True), key=lambda pair: pair[0].scope):
        alike = list(run)
        batch = ClassifierBatch(scope.items(snapshot, appearance=appearance), [classifier for _, classifier in alike])
        objects, sources = batch.items.objects[batch.rows], np.full(len(batch.rows), MODEL, np.int8)
        for each, classifier in alike:
            table = batch.probabilities(classifier, with_labels(batch.items, cascade.learned(each)))
            for competitor in each.competitors:
                own[competitor] = Labels(objects, table[:, classifier.classes.index(competitor.name)], sources)
                cascade.add(competitor, claims_of(_with_given(own[competitor], competitor, snapshot)))
    return {each.name: resolver.resolve(each.name, own.pop(each)) for each, resolver in cascade.resolvers().items()}


def load_model(folder: Location, *, embedding_model: Location | None = None) -> Model:
    """Load what `save_model` wrote. `embedding_model` says where its image model is now, if that has moved."""
    return Model(SavedModel.at(Path(folder)), embedding_model)


def predict(
    model: Workspace | Model,
    path: Location | Scenes,
    *,
    features: Location | Features | None = None,
    images: Location | None = None,
    format: str | None = None,
    to: Location | None = None,
    min_probability: float = LABEL_THRESHOLD,
    for_training: bool = False,
    only: Sequence[str] = (),
    executor: Executor | None = None,
    progress: Progress = silent,
) -> ExportReport:
    """Label a dataset with a workspace's model or a loaded one, and write it as `export` would.

    `only` names the classes or relations to write.
    """
    output = Output.checked(format, to, min_probability, for_training, getattr(model, "path", None))
    if isinstance(model, Workspace):
        model = Model(SavedModel.trained(Trainer(model, executor=executor, progress=progress), ()))
    labelling = model.labelling(path, features, images, min_probability, progress, for_training=for_training, only=only)
    return output.write(labelling, progress)


def _with_given(labels: Labels, competitor: Competitor, snapshot: Snapshot) -> Labels:
    """On a user's own data, whatever bears a class's name is an example of it, for later classes to build on."""
    if competitor.simulated:
        return labels
    name, graph = competitor.name, snapshot.nameless
    given = (
        np.flatnonzero(snapshot.named(name))[:, None] if competitor.arity == 1 else np.column_stack(graph.pairs(name))
    )
    guessed = ~np.isin(item_rows(graph, labels.objects), item_rows(graph, given))
    return Labels(
        np.vstack([given, labels.objects[guessed]]),
        np.concatenate([np.ones(len(given), np.float32), labels.probabilities[guessed]]),
        np.concatenate([np.full(len(given), EXAMPLE, np.int8), labels.sources[guessed]]),
    )
