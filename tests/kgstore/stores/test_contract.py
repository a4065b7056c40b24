"""What every store must do."""

import signal
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pytest

from kgstore.errors import StoreError
from kgstore.records import ClassSpec, Publication, RuleRecord
from kgstore.rules.parser import parse_rule
from kgstore.rules.rule import Atom, Kind, Rule
from kgstore.scenes import Counts, Scenes
from tests.kgstore.samples import STREET, WHEELED, WIDE, answer, contents, labels, teach
from tests.kgstore.strategies import HOSTILE, rows_of, scenes_of


def covers(store, body, head="target(X)"):
    return store.coverage(parse_rule(f"{head} <- {body}"))


def classes(store):
    return {name for (name,) in store.database.read("MATCH (c:Class {workspace: $workspace}) RETURN c.name")}


def killed(tmp_path, location, workspace_id, code):
    """Run code that has `store` and `die` in a process of its own."""
    script = f"""
import os, pathlib, signal
from kgstore.stores import open_store
from tests.kgstore.samples import *
die = lambda: os.kill(os.getpid(), signal.SIGKILL)
store = open_store({location!r}, workspace_id={workspace_id!r}, folder=pathlib.Path({str(tmp_path / workspace_id)!r}))
{code}"""
    done = subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[3])
    assert done.returncode == -signal.SIGKILL


def test_a_new_store_is_empty(store):
    assert contents(store)[1:] == (None, Counts(0, 0, 0), [[], [], []], ([], [], [], {}, {}))
    assert store.publication("car") is None
    assert covers(store, "of(Y,X), wheel(Y)") == 0


def test_a_second_load_adds_nothing(store):
    store.load(STREET, known=None)
    store.load(STREET, known=None)
    assert store.counts() == Counts(2, 5, 3)
    assert rows_of(store.scenes()) == rows_of(STREET)


def test_tables_may_be_sliced_and_have_empty_chunks(store):
    boxes = [{"x": 1.5, "attributes": ["red", "old"]}, {}, {"w": 3.0, "attributes": ["wet"], "name": "car"}]
    objects = [{"id": f"o{number}", "image_id": str(number % 2), **box} for number, box in enumerate(boxes * 4)]
    scenes = scenes_of(objects, [("o0", "on", "o2"), ("o1", "by", "o3"), ("o5", "of", "o1")])
    pieces = [[t[:0], t[:1], t[1:1], t[1:]] for t in (scenes.images, scenes.objects, scenes.edges)]
    store.load(Scenes(*map(pa.concat_tables, pieces)), known=None)
    assert rows_of(store.scenes()) == rows_of(scenes)
    assert (covers(store, "attr(X, wet), car(X)"), covers(store, "of(X,Y), by(Y,Z), attr(Z, old)")) == (4, 1)


def test_an_image_is_replaced_whole_and_the_others_stay(store):
    teach(store)
    version, answers = store.version(), store.answers()
    store.load(scenes_of([("c2", "2", "bus"), ("t", "3", None)]), known=None)
    expected = scenes_of(
        [("c1", "1", "car"), ("w1", "1", "wheel"), ("c2", "2", "bus"), ("t", "3", None)], [("w1", "of", "c1")]
    )
    assert rows_of(store.scenes()) == rows_of(expected)
    assert (store.counts(), covers(store, "wheel(X)"), store.answers()) == (expected.counts, 1, answers)
    assert store.version() != version


def test_known_names_are_classes_and_change_the_version_only_when_they_differ(store):
    store.load(STREET, known=["wheel"])
    first = store.version()
    store.load(Scenes.empty(), known={"wheel"})
    assert (store.version(), store.known(), classes(store)) == (first, ("wheel",), {"wheel"})
    store.load(Scenes.empty(), known=None)
    assert (store.known(), classes(store)) == (None, {"car", "wheel"})
    assert store.version() != first
    store.load(Scenes.empty(), known=[])
    assert (store.known(), classes(store), store.counts()) == ((), set(), STREET.counts)


def test_distinct_variables_bind_distinct_objects(store):
    """dig-team/AMIE#68 and symbolic-kg/PyClause#7."""
    store.load(STREET, known=None)
    assert covers(store, "of(Y,X), of(Y,Z), car(Z)") == 0
    assert covers(store, "of(Y,X), of(Z,X)") == 1


def test_relations_are_not_confused_with_each_other_or_with_lacqs_own(store):
    names = ["on", "On", "ON", "in image", "in_image", "IN_IMAGE", "uses", "learned", "a b", "a  b", '"On"', "ß", "ss"]
    objects = [(f"o{number}", "1", None) for number in range(len(names) + 1)]
    edges = [(f"o{number + 1}", name, "o0") for place, name in enumerate(names) for number in range(place + 1)]
    store.load(scenes_of(objects, edges), known=None)
    found = [store.coverage(Rule("t", (Atom(Kind.RELATION, name, (0, 1)),))) for name in names]
    assert found == list(range(1, len(names) + 1))
    assert rows_of(store.scenes()) == rows_of(scenes_of(objects, edges))


@pytest.mark.parametrize("text", HOSTILE)
def test_hostile_names_stay_text(store, text):
    named = {"id": text, "image_id": text, "name": text, "attributes": [text]}
    scenes = scenes_of([named, ("b", text, None)], [(text, text, "b")])
    body = Atom(Kind.CLASS, text, (0,)), Atom(Kind.ATTRIBUTE, text, (0,)), Atom(Kind.RELATION, text, (0, 1))
    record, spec = RuleRecord(Rule(text, body), text, 1), ClassSpec(text, ((text,),), overlaps=(text,))
    outcome = Publication(text, text, (record,), labels(text), ((text + text, 0.5),))
    store.load(scenes, known=[text])
    store.put_class_specs([spec])
    given = store.add_answer(answer(target=text, subject=(text,), text=text, value=text, by=text), record)
    store.publish(outcome)
    assert (rows_of(store.scenes()), store.known(), store.coverage(record.rule)) == (rows_of(scenes), (text,), 1)
    assert store.coverage(Rule(text, body[1:2])) == 1
    assert (store.class_specs(), store.answers(), store.publication(text)) == ([spec], [given], outcome)


def test_classes_keep_their_order_and_are_replaced_by_name(store):
    first, second = ClassSpec("z", (("a", "b"),), 2, True, 2**63 + 1, "paper"), ClassSpec("a", (), order=1)
    store.put_class_specs([replace(second, seed=3), first])
    store.put_class_specs([second])
    assert store.class_specs() == [first, second]


def test_answers_are_numbered_and_withdrawing_one_retires_its_rule(store):
    first = store.add_answer(answer(seconds=0.1 + 0.2), WHEELED)
    skipped = store.add_answer(answer(kind="similarity", subject=("a", "b"), value="skip", low=None, high=None))
    assert (first, skipped.number, store.rules()) == (answer(seconds=0.1 + 0.2, number=1), 2, [WHEELED])
    store.withdraw(1)
    assert (store.answers(), store.rules()) == ([replace(first, withdrawn=True), skipped], [])
    assert store.add_answer(answer(), WHEELED).number == 3
    assert store.rules() == [WHEELED]
    with pytest.raises(StoreError, match="no answer number 9"):
        store.withdraw(9)


def test_a_revision_does_in_one_commit_what_single_writes_do(store, connect):
    skip = {"value": "skip", "low": None, "high": None}
    many = [answer(kind="object", subject=(str(at % 40),), **(skip if at % 3 == 0 else {})) for at in range(60)]
    added = [*many, answer(number=-1, seconds=1.5), answer(target="bus", kind="object", subject=("c2",))]
    single = connect("embedded")
    for each in (store, single):
        teach(each)
    store.revise(withdraw=[3], forget=["near"], specs=[ClassSpec("bus", ())], add=added, rules={-1: WHEELED})
    single.withdraw(3)
    single.forget("near")
    single.put_class_specs([ClassSpec("bus", ())])
    for each in added:
        single.add_answer(each, WHEELED if each.number < 0 else None)
    assert contents(store)[1:] == contents(single)[1:]
    assert sum(not each.withdrawn for each in store.answers()) == 42


def test_publishing_replaces_the_last_outcome_and_keeps_asked_rules(store):
    store.load(STREET, known=None)
    fitted = replace(WHEELED, precision=0.9)
    first = Publication("car", "1", (WIDE, fitted), labels("c1", "c2"), (("wheel", 0.75), ("bus", 0.5)))
    store.publish(first)
    store.add_answer(answer(), WHEELED)
    assert (store.publication("car"), store.rules()) == (first, [WIDE, fitted])
    second = Publication("car", "2", labels=labels("w1", probability=0.5))
    store.publish(second)
    assert (store.publication("car"), store.rules(), store.fingerprints()) == (second, [WHEELED], {"car": "2"})


def test_a_failed_publication_changes_nothing(store):
    teach(store)
    before = contents(store)
    with pytest.raises(StoreError):
        store.publish(Publication("car", "other", (WIDE,), labels("c1", "nobody")))
    assert contents(store) == before


def test_rules_match_published_labels_and_learned_edges(store):
    store.load(STREET, known=None)
    store.publish(Publication("wheel", "1", labels=labels("c1", "w1")))
    store.publish(Publication("of", "1", labels=labels(("w1", "c1"), ("w2", "w3"))))
    assert (covers(store, "wheel(X)"), covers(store, "of(Y,X), wheel(X)")) == (4, 2)
    assert (covers(store, "of(X,Y)", "t(X,Y)"), store.counts()) == (4, STREET.counts)
    assert rows_of(store.scenes()) == rows_of(STREET)
    store.put_class_specs([ClassSpec("wheel", (), simulated=True), ClassSpec("of", (), 2, simulated=True)])
    assert (covers(store, "wheel(X)"), covers(store, "of(X,Y)", "t(X,Y)")) == (2, 2)  # the true names are withheld


def test_threads_lose_and_repeat_no_answer(store):
    with ThreadPoolExecutor(8) as pool:
        given = list(pool.map(lambda who: store.add_answer(answer(by=str(who)), WHEELED), range(24)))
    assert store.answers() == sorted(given, key=lambda each: each.number)
    assert ([each.number for each in store.answers()], store.rules()) == (list(range(1, 25)), [WHEELED])


def test_two_workspaces_do_not_see_or_harm_each_other(connect, store_location):
    mine, theirs = connect(store_location), connect(store_location)
    teach(mine)
    before = contents(mine)
    assert (theirs.counts(), theirs.answers(), covers(theirs, "of(Y,X)")) == (Counts(0, 0, 0), [], 0)
    teach(theirs)
    theirs.withdraw(2)
    theirs.publish(Publication("near", "other"))
    theirs.load(STREET, known=None)
    theirs.database.clear()
    assert (contents(mine), theirs.counts(), theirs.answers()) == (before, Counts(0, 0, 0), [])


def test_a_kill_keeps_what_was_acknowledged_and_hides_a_load_in_progress(connect, store_location, tmp_path):
    workspace_id = uuid.uuid4().hex
    later = [("c2", "2", "bus"), ("w9", "3", "wheel")]
    code = f"""
teach(store)
store.load(scenes_of({later}), known=None, progress=lambda stage, done, total: done >= 2 and die())"""
    killed(tmp_path, store_location, workspace_id, code)
    store, expected = connect(store_location, workspace_id), connect(store_location)
    teach(expected)
    assert contents(store)[1:] == contents(expected)[1:]
    assert (covers(store, "wheel(X)"), covers(store, "bus(X)")) == (3, 0)
    for each in (store, expected):
        each.load(scenes_of(later[1:]), known=None)
    assert contents(store)[1:] == contents(expected)[1:]
    assert store.database.read("MATCH (o:Object {workspace: $workspace}) RETURN count(*)") == [[6]]


def test_forgetting_removes_a_class_and_its_outcome_and_only_withdraws_its_answers(store):
    teach(store)
    given = store.answers()
    store.forget("car")
    assert ([spec.name for spec in store.class_specs()], store.fingerprints()) == (["near"], {"near": "second"})
    assert (store.answers(), store.rules()) == ([replace(each, withdrawn=True) for each in given], [])
    store.forget("near")
    assert store.database.read("MATCH (o:Object {workspace: $workspace})-[l:LABELLED|LEARNED]->() RETURN count(*)") == [
        [0]
    ]
    assert (covers(store, "car(X)"), store.counts()) == (2, STREET.counts)


def test_a_class_is_simulated_exactly_while_names_are_withheld(store):
    teach(store)
    store.add_answer(answer(source="synthetic"), WHEELED)
    store.load(Scenes.empty(), known=None)
    assert [spec.simulated for spec in store.class_specs()] == [False, False]
    assert [each.source for each in store.answers() if not each.withdrawn] == ["person", "person"]
    store.load(Scenes.empty(), known=["wheel"])
    assert [spec.simulated for spec in store.class_specs()] == [True, False]
