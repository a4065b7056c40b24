"""Estimating precision from a person's replies about a few random labels.

The model learns from the replies, so they cannot also test the model that follows. The sample is therefore drawn
once, before any reply, and the estimate is of the labels as they stood then.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from scipy.stats import hypergeom

from kgstore.errors import InputError
from kgstore.files import atomic_write
from kgstore.graph import Mask, Rows
from kgstore.records import Answer
from lacq.core.draws import generator
from lacq.core.labels import MODEL, Labels
from lacq.core.metrics import LABEL_THRESHOLD
from lacq.questions import query_of
from lacq.questions.objects import ObjectQuery
from lacq.service.annotation import AnnotationService
from lacq.service.pictures import Picture
from lacq.session.answer_log import aggregate_answers
from lacq.workspace.revisions import followed, load_revisions
from lacq.workspace.spot_checks import spot_check_file

SIZE = 20
CONFIDENCE = 0.95


@dataclass(frozen=True)
class Draw:
    """What is kept of a check. Its replies are ordinary answers."""

    sample: tuple[tuple[str, ...], ...]
    population: int
    unseen: int  # labels that were left out for want of a photograph
    revisions: int = 0  # how many the workspace had, which tells what the ids meant


@dataclass(frozen=True)
class Estimate:
    right: int
    wrong: int
    unsure: int
    precision: float | None
    low: float
    high: float


@dataclass(frozen=True)
class SpotCheck:
    """It has an estimate only when it is complete, since stopping at a number that one likes would bias it."""

    size: int
    done: int
    population: int
    unseen: int
    text: str | None
    picture: Picture | None
    estimate: Estimate | None


def begin_check(service: AnnotationService, name: str, size: int = SIZE) -> SpotCheck:
    """Draw a sample, unless one is being answered."""
    with service.lease, service.training:
        if (running := spot_check(service, name)) and not running.estimate:
            return running
        labels, picture_builder = service.labels(name), service.picture_builder()
        rows, unseen = checkable(labels, picture_builder.photographed)
        if not len(rows):
            raise InputError(f"the model has no label of its own for {name!r} just now")
        (spec,) = service.trainer.class_specs([name])
        rng = generator(spec.seed, "spot check", name, str(len(service.workspace.store.answers())))
        chosen = labels.objects[rng.choice(rows, min(size, len(rows)), replace=False)]
        sample = tuple(tuple(picture_builder.graph.object_ids.take(o).to_pylist()) for o in chosen)
        draw = Draw(sample, len(rows), unseen, len(load_revisions(service.workspace)))
        _file(service, name).parent.mkdir(exist_ok=True)
        with atomic_write(_file(service, name)) as stream:
            stream.write(msgspec.json.encode(draw))
        return _state(service, name, draw, service.answers(name))


def spot_check(service: AnnotationService, name: str) -> SpotCheck | None:
    """The class's latest check, if it has had one."""
    with service.lease:
        answers, file = service.answers(name), _file(service, name)
        return (
            _state(service, name, msgspec.json.decode(file.read_bytes(), type=Draw), answers) if file.exists() else None
        )


def checkable(labels: Labels, photographed: Mask) -> tuple[Rows, int]:
    """The model's own labels. Where some have a photograph it is only those, beside the number of the others."""
    rows = np.flatnonzero((labels.sources == MODEL) & (labels.probabilities >= LABEL_THRESHOLD))
    seen = rows[photographed[labels.objects[rows, 0]]]
    return (seen, len(rows) - len(seen)) if len(seen) else (rows, 0)


def estimate(replies: Sequence[float | None], population: int) -> Estimate:
    """The exact interval for a draw without replacement. An unsure reply counts against each end in turn."""
    right = sum(reply is not None and reply > 0.5 for reply in replies)
    wrong = sum(reply is not None and reply < 0.5 for reply in replies)

    def fewest(seen: int) -> int:
        """The fewest of a kind that the population can plausibly hold, given that the sample holds `seen`."""
        tail = (1 - CONFIDENCE) / 2
        return bisect_left(
            range(population), True, key=lambda k: hypergeom.sf(seen - 1, population, k, len(replies)) > tail
        )

    precision = right / (right + wrong) if right + wrong else None
    low, high = fewest(right) / population, 1 - fewest(wrong) / population
    return Estimate(right, wrong, len(replies) - right - wrong, precision, low, high)


def _state(service: AnnotationService, name: str, draw: Draw, answers: list[Answer]) -> SpotCheck:
    picture_builder = service.picture_builder()
    answers = [answer for answer in answers if answer.source != "synthetic"]
    later, asked = load_revisions(service.workspace)[draw.revisions :], set(map(query_of, answers))
    queries = [ObjectQuery(name, now) for ids in draw.sample if (now := followed(ids, later))]
    waiting = [query for query in queries if query not in asked and picture_builder.graph.rows_of(query.ids).min() >= 0]
    about = len(draw.sample), len(draw.sample) - len(waiting), draw.population, draw.unseen
    if waiting:
        (picture,) = picture_builder.pictures(picture_builder.graph.rows_of(waiting[0].ids)[None], len(waiting[0].ids))
        return SpotCheck(*about, waiting[0].text, picture, None)
    said = {aggregate.query: (aggregate.low + aggregate.high) / 2 for aggregate in aggregate_answers(answers)}
    gone = [None] * (len(draw.sample) - len(queries))
    return SpotCheck(*about, None, None, estimate([*map(said.get, queries), *gone], draw.population))


def _file(service: AnnotationService, name: str) -> Path:
    return spot_check_file(service.workspace, name)
