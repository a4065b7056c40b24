"""A few scenes and records for the tests of the stores."""

import pyarrow as pa

from kgstore.records import LABELS, Answer, ClassSpec, Publication, RuleRecord
from kgstore.rules.parser import parse_rule
from tests.kgstore.strategies import rows_of, scenes_of

STREET = scenes_of(
    [("c1", "1", "car"), ("w1", "1", "wheel"), ("c2", "2", "car"), ("w2", "2", "wheel"), ("w3", "2", "wheel")],
    [("w1", "of", "c1"), ("w2", "of", "c2"), ("w3", "of", "c2")],
)
WHEELED = RuleRecord(parse_rule("car(X) <- of(Y,X), wheel(Y)"), "If something has a wheel, how often is it a car?", 2)
WIDE = RuleRecord(parse_rule("car(X) <- box_wide(X)"), "If something is wide, how often is it a car?", 0, 0.25)


def answer(**changes):
    asked = {"target": "car", "kind": "precision", "subject": (str(WHEELED.rule),), "text": WHEELED.question}
    given = {"value": "usually", "low": 0.45, "high": 0.8, "by": "ada", "source": "person", "at": "2020-01-01T00:00Z"}
    return Answer(**asked | given | changes)


def labels(*ids, probability=0.75):
    """Each is an object's id or a pair of them."""
    pairs = [(each, None) if isinstance(each, str) else each for each in ids]
    return pa.Table.from_pylist(
        [{"id": a, "other_id": b, "probability": probability, "source": "rule"} for a, b in pairs], LABELS
    )


def teach(store):
    """Put some of everything into a store."""
    store.load(STREET, known=["wheel"])
    store.put_class_specs(
        [ClassSpec("car", (("c1",),), simulated=True), ClassSpec("near", (("w2", "w3"),), arity=2, order=1)]
    )
    store.withdraw(store.add_answer(answer(subject=(str(WIDE.rule),), value="never"), WIDE).number)
    store.add_answer(answer(seconds=2.5), WHEELED)
    store.add_answer(answer(kind="object", subject=("c2",), value="yes"))
    store.publish(Publication("car", "first", (WHEELED,), labels("c1", "c2"), (("wheel", 0.5),)))
    store.publish(Publication("near", "second", labels=labels(("w2", "w3"))))


def contents(store):
    """Everything that can be read from a store."""
    outcomes = {name: store.publication(name) for name in store.fingerprints()}
    records = store.class_specs(), store.answers(), store.rules(), store.asked_rules(), outcomes
    return store.version(), store.known(), store.counts(), rows_of(store.scenes()), records
