"""Starting a lesson, or changing one: its name, examples, seed and strategy."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kgstore.errors import InputError, did_you_mean
from kgstore.graph import Snapshot
from kgstore.records import Lesson
from lacq.api.pair_examples import DEFAULT_PAIRS, Pair, drawn_pairs, given_pairs
from lacq.core.class_names import MAX_NAME_LENGTH, check_name, check_spelling
from lacq.core.draws import draw_examples, oracle_images
from lacq.core.ground_truth import bearing
from lacq.core.pairs import check_size
from lacq.core.strategies import DEFAULT, WITHOUT_SCENES, check_strategy
from lacq.session.answer_log import in_force
from lacq.training.appearance import load_appearance
from lacq.workspace.embedding.text import text_model_of
from lacq.workspace.synonyms import load_synonyms
from lacq.workspace.workspace import Workspace

DEFAULT_EXAMPLES = 25

log = logging.getLogger("lacq")

Examples = int | Sequence[str] | Sequence[Pair]
"""How many to draw from the withheld names, or the ids of objects, or of pairs."""


def plan_lessons(
    workspace: Workspace,
    names: Sequence[str],
    *,
    examples: Examples | None = None,
    describe: str | None = None,
    seed: int | None = None,
    strategy: str | None = None,
    overlaps: Sequence[str] = (),
    arity: int | None = None,
    simulate: bool = False,
) -> list[Lesson]:
    """The lessons as they would be stored. What is left as None stays as it was for a class taught before.

    `simulate` withholds a relation that the data has, even where no name is withheld.
    """
    if not workspace.store.counts().objects:
        raise InputError("the workspace holds no objects; load some with `lacq ingest PATH`")
    if len(set(names)) > 1 and examples and not isinstance(examples, int):
        raise InputError("example ids belong to one class; teach the classes one at a time")
    if describe is not None:
        _check_description(workspace, names, describe)
    if seed is not None and seed < 0:
        raise InputError("a seed cannot be negative")
    stored = {lesson.name: lesson for lesson in workspace.store.lessons()}
    new = Lesson(
        name="",
        examples=(),
        arity=arity or 1,
        strategy=DEFAULT if has_scenes(workspace.snapshot()) else WITHOUT_SCENES,
        order=max((lesson.order + 1 for lesson in stored.values()), default=0),
    )
    overlaps = [overlaps] if isinstance(overlaps, str) else overlaps
    _check_overlaps(overlaps, [*names, *stored, *workspace.known()])
    planned: list[Lesson] = []
    for name in dict.fromkeys(names):
        check_name(name, load_synonyms(workspace) if name not in stored and new.arity == 1 else {})
        if name not in stored and new.arity == 1:
            in_data = [name] if name in workspace.snapshot().names else []  # no other withheld name may be revealed
            check_spelling(name, [*stored, *workspace.known(), *in_data, *(each.name for each in planned)], overlaps)
        before = stored.get(name) or replace(new, name=name)
        if arity not in (None, before.arity):
            kind = "class" if before.arity == 1 else "relation"
            raise InputError(f"{name!r} was taught as a {kind}; go on with `lacq learn-{kind}`")
        lesson = replace(
            before,
            simulated=_is_simulated(workspace, before, simulate),
            seed=before.seed if seed is None else seed,
            strategy=check_strategy(strategy or before.strategy),
            overlaps=tuple(sorted({*before.overlaps, *overlaps} - {name})),
            description=before.description if describe is None else describe.strip(),
        )
        if lesson.seed != before.seed:
            _check_new_seed(workspace, before)
        if examples is not None or name not in stored or _is_still_to_draw(workspace, lesson):
            given = _as_id(workspace, lesson, examples) if len(set(names)) == 1 else examples
            lesson = replace(lesson, examples=tuple(_examples(workspace, lesson, given)))
            if not lesson.simulated and (dropped := sorted(set(before.examples) - set(lesson.examples))):
                log.info("These are no longer examples of %r: %s.", name, ",".join(map(":".join, dropped)))
        if lesson.strategy == WITHOUT_SCENES:
            _check_features(workspace, lesson)
        planned.append(lesson)
    return planned


def has_scenes(snapshot: Snapshot) -> bool:
    """Whether there is anything for a rule to mention."""
    graph = snapshot.nameless
    return bool(graph.relations or graph.attributes or len(graph.image_ids) < len(graph) or (graph.boxes > 0).any())


def _check_description(workspace: Workspace, names: Sequence[str], description: str) -> None:
    if len(set(names)) > 1:
        raise InputError("a description belongs to one class; teach the classes one at a time")
    if len(description) > MAX_NAME_LENGTH:
        raise InputError(f"a description has at most {MAX_NAME_LENGTH} characters")
    if not text_model_of(workspace):
        raise InputError(
            "a description needs features from an image-text model; make them with `lacq embed`,"
            " or name theirs with `lacq ingest --features-model`"
        )


def _check_overlaps(overlaps: Sequence[str], classes: Sequence[str]) -> None:
    for name in overlaps:
        if name not in classes:
            raise InputError(f"there is no class {name!r} to overlap{did_you_mean(name, classes)}")


def _is_simulated(workspace: Workspace, lesson: Lesson, on_request: bool) -> bool:
    names_are_withheld = workspace.store.known() is not None
    if lesson.arity == 1:
        return names_are_withheld
    is_annotated = lesson.name in workspace.snapshot().nameless.relations
    return is_annotated and (names_are_withheld or on_request)


def _check_new_seed(workspace: Workspace, lesson: Lesson) -> None:
    """The seed splits the images between the synthetic oracle and scoring."""
    if any(a.target == lesson.name and a.source == "synthetic" for a in in_force(workspace.store.answers())):
        raise InputError(
            f"{lesson.name!r} has simulated answers from seed {lesson.seed}, and another seed would score it on the "
            "images that they came from; `lacq forget` lets it start again"
        )


def _check_features(workspace: Workspace, lesson: Lesson) -> None:
    snapshot, appearance = workspace.snapshot(), load_appearance(workspace)
    if appearance is None:
        raise InputError("these objects have no features to compare; add them with `lacq ingest PATH --features F`")
    rows = snapshot.nameless.rows_of([ids[0] for ids in lesson.examples])
    rows = np.union1d(rows[rows >= 0], [] if lesson.simulated else np.flatnonzero(snapshot.named(lesson.name)))
    if len(rows) and not appearance.present[rows.astype(np.int64)].any():
        raise InputError(f"no example of {lesson.name!r} has features; give examples that do, or ingest theirs")


def _is_still_to_draw(workspace: Workspace, lesson: Lesson) -> bool:
    """A lesson has no examples if a stated rule began it, or if it began before its name was withheld.

    With image-text features it needs none.
    """
    if lesson.examples or not lesson.simulated or (lesson.arity == 1 and text_model_of(workspace)):
        return False
    return bool(bearing(workspace.snapshot(), lesson.name, lesson.arity).any())


def _as_id(workspace: Workspace, lesson: Lesson, examples: Examples | None) -> Examples | None:
    """Ids are often numbers. A lone one is an id only if it exists and makes no sense as a count."""
    if lesson.arity == 2 or not isinstance(examples, int):
        return examples
    snapshot = workspace.snapshot()
    named = snapshot.named(lesson.name).sum()
    is_count = named > 0 and (examples <= named or not lesson.simulated)
    return examples if is_count or snapshot.nameless.rows_of([str(examples)])[0] < 0 else [str(examples)]


def _examples(workspace: Workspace, lesson: Lesson, examples: Examples | None) -> Sequence[tuple[str, ...]]:
    snapshot = workspace.snapshot()
    if lesson.arity == 2:
        check_size(snapshot.nameless)
        if lesson.strategy != DEFAULT:
            raise InputError(f"only the strategy {DEFAULT!r} learns relations")
    if not (examples is None or isinstance(examples, int)):
        if lesson.arity == 2:
            return given_pairs(snapshot.nameless, examples)
        return [(each,) for each in _given_ids(snapshot, examples)]
    if lesson.arity == 1 and _starts_from_name(workspace, lesson, examples):
        return []
    if lesson.arity == 2:
        drawn = drawn_pairs(snapshot, lesson, DEFAULT_PAIRS if examples is None else examples)
    else:
        drawn = [(each,) for each in _drawn(workspace, lesson, DEFAULT_EXAMPLES if examples is None else examples)]
    if lesson.simulated:
        return drawn
    if examples is not None:
        things, hint = "objects", f"`--examples {examples},` gives an id"
        if lesson.arity == 2:
            things, hint = "edges", "`--oracle synthetic` withholds them"
        log.info("All the %s named %r are the examples, so a count changes nothing; %s.", things, lesson.name, hint)
    return lesson.examples


def _starts_from_name(workspace: Workspace, lesson: Lesson, count: int | None) -> bool:
    """With image-text features, a name that no object bears needs no example. Nor does a simulation that asks for 0."""
    is_new = not workspace.snapshot().named(lesson.name).any()
    if not ((is_new and not count) or (count == 0 and lesson.simulated)) or not text_model_of(workspace):
        return False
    hint = did_you_mean(lesson.name, workspace.known()) if is_new else ""
    log.info("%r has no example, so it starts from its name alone%s", lesson.name, hint or ".")
    return True


def _given_ids(snapshot: Snapshot, examples: Sequence[str] | Sequence[Pair]) -> list[str]:
    ids = list(dict.fromkeys([examples] if isinstance(examples, str) else map(str, examples)))
    for object_id, row in zip(ids, snapshot.nameless.rows_of(ids), strict=True):
        if row < 0:
            raise InputError(f"there is no object with the id {object_id!r}")
    return sorted(ids)


def _drawn(workspace: Workspace, lesson: Lesson, count: int) -> list[str]:
    snapshot, appearance = workspace.snapshot(), load_appearance(workspace)
    graph, eligible = snapshot.nameless, snapshot.named(lesson.name)
    if not eligible.any():
        hint = did_you_mean(lesson.name, snapshot.names) or "."
        raise InputError(f"no object is named {lesson.name!r}{hint} For a new class, give --examples ID,ID")
    if count < 1:
        raise InputError("a class needs at least one example")
    if not lesson.simulated:
        return []  # every object that bears the name is an example, now and after later ingests
    preferences = [~oracle_images(snapshot, lesson.seed)[graph.image_of]]
    if appearance is not None:
        preferences.append(appearance.present)
    for preferred in preferences:
        if np.count_nonzero(eligible & preferred) >= count:
            eligible &= preferred
    rows = draw_examples(np.flatnonzero(eligible), graph.image_of, count, lesson.seed, lesson.name)
    return sorted(graph.object_ids.take(rows).to_pylist())
