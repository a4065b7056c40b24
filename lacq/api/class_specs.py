"""Starting a class, or changing one: its name, examples, seed and strategy."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kgstore.errors import InputError, did_you_mean
from kgstore.graph import Snapshot
from kgstore.records import ClassSpec
from lacq.api.pair_examples import DEFAULT_PAIRS, Pair, drawn_pairs, given_pairs
from lacq.core.class_names import MAX_NAME_LENGTH, check_name, check_spelling
from lacq.core.draws import draw_examples, oracle_images
from lacq.core.ground_truth import bearing
from lacq.core.pairs import check_size
from lacq.core.strategies import DEFAULT, WITHOUT_SCENES, check_strategy
from lacq.session.answer_log import in_force
from lacq.workspace.appearance import load_appearance
from lacq.workspace.embedding.text import text_model_of
from lacq.workspace.synonyms import load_synonyms
from lacq.workspace.workspace import Workspace

DEFAULT_EXAMPLES = 25

log = logging.getLogger("lacq")

Examples = int | Sequence[str] | Sequence[Pair]
"""How many to draw from the withheld names, or the ids of objects, or of pairs."""


def plan_class_specs(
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
) -> list[ClassSpec]:
    """The classes as they would be stored. What is left as None stays as it was for a class taught before.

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
    stored = {spec.name: spec for spec in workspace.store.class_specs()}
    new = ClassSpec(
        name="",
        examples=(),
        arity=arity or 1,
        strategy=DEFAULT if has_scenes(workspace.snapshot()) else WITHOUT_SCENES,
        order=max((spec.order + 1 for spec in stored.values()), default=0),
    )
    overlaps = [overlaps] if isinstance(overlaps, str) else overlaps
    _check_overlaps(overlaps, [*names, *stored, *workspace.known()])
    planned: list[ClassSpec] = []
    for name in dict.fromkeys(names):
        check_name(name, load_synonyms(workspace) if name not in stored and new.arity == 1 else {})
        if name not in stored and new.arity == 1:
            in_data = [name] if name in workspace.snapshot().names else []  # no other withheld name may be revealed
            check_spelling(name, [*stored, *workspace.known(), *in_data, *(each.name for each in planned)], overlaps)
        before = stored.get(name) or replace(new, name=name)
        if arity not in (None, before.arity):
            kind = "class" if before.arity == 1 else "relation"
            raise InputError(f"{name!r} was taught as a {kind}; go on with `lacq learn-{kind}`")
        spec = replace(
            before,
            simulated=_is_simulated(workspace, before, simulate),
            seed=before.seed if seed is None else seed,
            strategy=check_strategy(strategy or before.strategy),
            overlaps=tuple(sorted({*before.overlaps, *overlaps} - {name})),
            description=before.description if describe is None else describe.strip(),
        )
        if spec.seed != before.seed:
            _check_new_seed(workspace, before)
        if examples is not None or name not in stored or _is_still_to_draw(workspace, spec):
            given = _as_id(workspace, spec, examples) if len(set(names)) == 1 else examples
            spec = replace(spec, examples=tuple(_examples(workspace, spec, given)))
            if not spec.simulated and (dropped := sorted(set(before.examples) - set(spec.examples))):
                log.info("These are no longer examples of %r: %s.", name, ",".join(map(":".join, dropped)))
        if spec.strategy == WITHOUT_SCENES:
            _check_features(workspace, spec)
        planned.append(spec)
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


def _is_simulated(workspace: Workspace, spec: ClassSpec, on_request: bool) -> bool:
    names_are_withheld = workspace.store.known() is not None
    if spec.arity == 1:
        return names_are_withheld
    is_annotated = spec.name in workspace.snapshot().nameless.relations
    return is_annotated and (names_are_withheld or on_request)


def _check_new_seed(workspace: Workspace, spec: ClassSpec) -> None:
    """The seed splits the images between the synthetic oracle and scoring."""
    if any(a.target == spec.name and a.source == "synthetic" for a in in_force(workspace.store.answers())):
        raise InputError(
            f"{spec.name!r} has simulated answers from seed {spec.seed}, and another seed would score it on the "
            "images that they came from; `lacq forget` lets it start again"
        )


def _check_features(workspace: Workspace, spec: ClassSpec) -> None:
    snapshot, appearance = workspace.snapshot(), load_appearance(workspace)
    if appearance is None:
        raise InputError("these objects have no features to compare; add them with `lacq ingest PATH --features F`")
    rows = snapshot.nameless.rows_of([ids[0] for ids in spec.examples])
    rows = np.union1d(rows[rows >= 0], [] if spec.simulated else np.flatnonzero(snapshot.named(spec.name)))
    if len(rows) and not appearance.present[rows.astype(np.int64)].any():
        raise InputError(f"no example of {spec.name!r} has features; give examples that do, or ingest theirs")


def _is_still_to_draw(workspace: Workspace, spec: ClassSpec) -> bool:
    """A class has no examples if a stated rule began it, or if it began before its name was withheld.

    With image-text features it needs none.
    """
    if spec.examples or not spec.simulated or (spec.arity == 1 and text_model_of(workspace)):
        return False
    return bool(bearing(workspace.snapshot(), spec.name, spec.arity).any())


def _as_id(workspace: Workspace, spec: ClassSpec, examples: Examples | None) -> Examples | None:
    """Ids are often numbers. A lone one is an id only if it exists and makes no sense as a count."""
    if spec.arity == 2 or not isinstance(examples, int):
        return examples
    snapshot = workspace.snapshot()
    named = snapshot.named(spec.name).sum()
    is_count = named > 0 and (examples <= named or not spec.simulated)
    return examples if is_count or snapshot.nameless.rows_of([str(examples)])[0] < 0 else [str(examples)]


def _examples(workspace: Workspace, spec: ClassSpec, examples: Examples | None) -> Sequence[tuple[str, ...]]:
    snapshot = workspace.snapshot()
    if spec.arity == 2:
        check_size(snapshot.nameless)
        if spec.strategy != DEFAULT:
            raise InputError(f"only the strategy {DEFAULT!r} learns relations")
    if not (examples is None or isinstance(examples, int)):
        if spec.arity == 2:
            return given_pairs(snapshot.nameless, examples)
        return [(each,) for each in _given_ids(snapshot, examples)]
    if spec.arity == 1 and _starts_from_name(workspace, spec, examples):
        return []
    if spec.arity == 2:
        drawn = drawn_pairs(snapshot, spec, DEFAULT_PAIRS if examples is None else examples)
    else:
        drawn = [(each,) for each in _drawn(workspace, spec, DEFAULT_EXAMPLES if examples is None else examples)]
    if spec.simulated:
        return drawn
    if examples is not None:
        things, hint = "objects", f"`--examples {examples},` gives an id"
        if spec.arity == 2:
            things, hint = "edges", "`--oracle synthetic` withholds them"
        log.info("All the %s named %r are the examples, so a count changes nothing; %s.", things, spec.name, hint)
    return spec.examples


def _starts_from_name(workspace: Workspace, spec: ClassSpec, count: int | None) -> bool:
    """With image-text features, a name that no object bears needs no example. Nor does a simulation that asks for 0."""
    is_new = not workspace.snapshot().named(spec.name).any()
    if not ((is_new and not count) or (count == 0 and spec.simulated)) or not text_model_of(workspace):
        return False
    hint = did_you_mean(spec.name, workspace.known()) if is_new else ""
    log.info("%r has no example, so it starts from its name alone%s", spec.name, hint or ".")
    return True


def _given_ids(snapshot: Snapshot, examples: Sequence[str] | Sequence[Pair]) -> list[str]:
    ids = list(dict.fromkeys([examples] if isinstance(examples, str) else map(str, examples)))
    for object_id, row in zip(ids, snapshot.nameless.rows_of(ids), strict=True):
        if row < 0:
            raise InputError(f"there is no object with the id {object_id!r}")
    return sorted(ids)


def _drawn(workspace: Workspace, spec: ClassSpec, count: int) -> list[str]:
    snapshot, appearance = workspace.snapshot(), load_appearance(workspace)
    graph, eligible = snapshot.nameless, snapshot.named(spec.name)
    if not eligible.any():
        hint = did_you_mean(spec.name, snapshot.names) or "."
        raise InputError(f"no object is named {spec.name!r}{hint} For a new class, give --examples ID,ID")
    if count < 1:
        raise InputError("a class needs at least one example")
    if not spec.simulated:
        return []  # every object that bears the name is an example, now and after later ingests
    preferences = [~oracle_images(snapshot, spec.seed)[graph.image_of]]
    if appearance is not None:
        preferences.append(appearance.present)
    for preferred in preferences:
        if np.count_nonzero(eligible & preferred) >= count:
            eligible &= preferred
    rows = draw_examples(np.flatnonzero(eligible), graph.image_of, count, spec.seed, spec.name)
    return sorted(graph.object_ids.take(rows).to_pylist())
