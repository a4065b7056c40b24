"""Generated scenes in which one chain marks the class "target", among random edges."""

import numpy as np

from kgstore.matrices import snapshot_of
from kgstore.rules.parser import parse_rule
from rulelearn.patterns import object_patterns
from rulelearn.task import Target
from tests.kgstore.strategies import scenes_of

CLASSES = [f"c{number}" for number in range(8)]
RELATIONS = [f"r{number}" for number in range(6)]
RULES = {
    1: parse_rule("target(X) <- r0(Y,X), c0(Y)"),
    2: parse_rule("target(X) <- r0(Y,X), r1(Y,Z), c0(Z)"),
    3: parse_rule("target(X) <- r0(Y,X), r1(Y,Z), r2(W,Z), c0(W)"),
}


def planted(hops, seed, images=120, size=10):
    """Every image holds the chain. In two of three, one step is wrong, so that no part of the rule will do."""
    random = np.random.default_rng(seed)
    links = [atom for atom in RULES[hops].body if len(atom.variables) == 2]
    objects, edges = [], set()
    for image in range(images):
        ids = [f"{image}.{number}" for number in range(size)]
        names = [None, *random.choice(CLASSES, size - 1).tolist()]
        spoilt = random.integers(hops + 1) if image % 3 else None
        names[0] = "target" if spoilt is None else None
        names[hops] = random.choice(CLASSES[1:]) if spoilt == hops else "c0"
        for step, link in enumerate(links):
            name = random.choice(RELATIONS[3:]) if step == spoilt else link.name
            edges.add((ids[link.variables[0]], name, ids[link.variables[1]]))
        for _ in range(size):
            first, second = random.choice(ids, 2, replace=False)
            edges.add((first, random.choice(RELATIONS), second))
        for object_id, name in zip(ids, names, strict=True):
            box = dict(zip("xywh", random.uniform(5, 50, 4), strict=True))
            attributes = random.choice(["red", "old", "wet"], random.integers(2), replace=False).tolist()
            objects.append({"id": object_id, "image_id": str(image), "name": name, "attributes": attributes, **box})
    snapshot = snapshot_of(scenes_of(objects, sorted(edges)))
    graph = snapshot.showing(CLASSES)
    return graph, object_patterns(graph), Target("target", np.flatnonzero(snapshot.named("target"))[:25])
