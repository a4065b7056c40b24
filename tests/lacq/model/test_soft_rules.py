from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from kgstore.features import Features
from kgstore.matrices import snapshot_of
from kgstore.scenes import EDGES, IMAGES, OBJECTS, Scenes
from lacq.core.items import Appearance, object_items
from lacq.core.maths import unit
from lacq.core.metrics import average_precision
from lacq.core.strategy import Problem, TextVectors
from lacq.model.classifier import PoolClassifier
from lacq.model.learner import Learner
from lacq.model.settings import PARTS, Settings, SoftRuleSettings
from lacq.model.soft_evidence import SoftEvidence, with_linked
from lacq.model.soft_rules import fit_soft_rules
from rulelearn.patterns import object_patterns
from rulelearn.task import Target

CLASSES, IMAGE_COUNT, SIZE = 40, 400, 32
BOXES = [(0, 0, 90, 90), (30, 30, 20, 20), (400, 300, 40, 60), (500, 300, 40, 60)]  # a whole, its part, and a row
NO_NOUNS = np.zeros((0, 0), np.float32)


def items_of(boxes, vectors, image_size=4):
    ids = [f"{row:05}" for row in range(len(boxes))]
    objects = [
        {"id": ids[row], "image_id": ids[row // image_size], **dict(zip("xywh", box, strict=True))}
        for row, box in enumerate(boxes)
    ]
    images = pa.Table.from_pylist([{"id": image} for image in ids[: len(ids) // image_size]], IMAGES)
    graph = snapshot_of(Scenes(images, pa.Table.from_pylist(objects, OBJECTS), EDGES.empty_table())).showing([])
    return object_items(graph, object_patterns(graph), Appearance.of(graph, Features(pa.array(ids), vectors)))


@pytest.fixture(scope="module")
def planted():
    """Each class has a noun. A whole looks like its part, whatever its class. The boxes of a row have one class."""
    random = np.random.default_rng(0)
    class_of = random.integers(CLASSES, size=(IMAGE_COUNT, 4))
    class_of[:, 3] = class_of[:, 2]
    nouns = unit(random.normal(size=(CLASSES, SIZE)))
    vectors = nouns[class_of] + 0.2 * random.normal(size=(IMAGE_COUNT, 4, SIZE))
    vectors[:, 0] = vectors[:, 1]
    vectors = unit(vectors.reshape(-1, SIZE))
    return items_of(BOXES * IMAGE_COUNT, vectors), vectors, 15 * nouns, class_of.ravel()


def refined(planted, settings, index):
    """A class's log-odds from one example, before and after its soft rules."""
    items, vectors, nouns, class_of = planted
    rows, example = np.arange(len(items)), np.flatnonzero(class_of == index)[:1]
    evidence, confirmed = (SoftEvidence.of(items, some, vectors[some], nouns) for some in (rows, example))
    before = 10 * vectors @ unit(vectors[example[0]] + nouns[index] / 15) - 5
    rules = fit_soft_rules(evidence, before, 0 * before, rows != example, confirmed, settings)
    return before, rules.applied(evidence, before[:, None])[:, 0], rules


def gain(planted, settings):
    scores = [
        [average_precision(each, planted[3] == at) for each in refined(planted, settings, at)[:2]] for at in range(20)
    ]
    return np.diff(np.mean(scores, axis=0))[0]


@pytest.mark.parametrize("rule", ["looks", "resembles", "blends", "repeats"])
def test_each_rule_improves_the_ranking(planted, rule):
    assert gain(planted, SoftRuleSettings(0, 0, 0, 0)._replace(**{rule: getattr(SoftRuleSettings(), rule)})) > 0.005


def test_training_finds_the_noun_and_pays(planted):
    assert [refined(planted, SoftRuleSettings(), at)[2].ratios.argmax() for at in range(10)] == list(range(10))
    assert gain(planted, SoftRuleSettings()) > gain(planted, SoftRuleSettings(steps=0)) + 0.02


def test_the_class_keeps_its_size(planted):
    counts = np.sum([np.greater(refined(planted, SoftRuleSettings(), at)[:2], 0).sum(axis=1) for at in range(20)], 0)
    assert abs(counts[1] - counts[0]) <= 20 < counts[0]  # each example may cross


def test_without_weights_nothing_changes(planted):
    before, after, _ = refined(planted, SoftRuleSettings(0, 0, 0, 0), 0)
    np.testing.assert_allclose(after, before, atol=1e-5)


def test_links_join_a_part_to_its_whole_and_a_row_to_itself_but_no_missing_box():
    vectors = unit(np.ones((6, 2)))
    items = items_of([*BOXES, (None,) * 4, (0, 0, 0, 0)], vectors, image_size=6)
    evidence = SoftEvidence.of(items, np.arange(6), vectors, NO_NOUNS)
    assert np.argwhere(evidence.blends.toarray()[:4, :4] > 0.5).tolist() == [[0, 1], [1, 0]]
    assert np.argwhere(evidence.repeats.toarray() > 0.5).tolist() == [[2, 3], [3, 2]]
    assert not (evidence.blends + evidence.repeats).toarray()[4].any()


def test_close_boxes_are_no_rivals_where_features_do_not_blend(planted):
    items, vectors, nouns, class_of = planted
    vectors = vectors.copy()
    vectors[::4] = unit(nouns)[class_of[::4]]
    assert refined((items, vectors, nouns, class_of), SoftRuleSettings(), 0)[2].weights[0, 2] == 0


def test_a_crowded_image_is_linked_in_groups():
    items = items_of(BOXES * 50, np.ones((200, 2), np.float32), image_size=200)
    assert with_linked(items, np.array([70, 199])).tolist() == [*range(64, 128), *range(192, 200)]


def test_a_saved_model_gives_any_object_the_label_of_training_and_of_the_preview(planted, tmp_path):
    items, _, nouns, class_of = planted
    text = TextVectors.of({"c": np.ones(SIZE)}, nouns)
    problem = Problem(items, (Target("c", np.flatnonzero(class_of == 0)[:1]),), {}, text=text)
    learner = Learner(problem)
    fit, rows = learner.fit([]), np.flatnonzero(class_of == 0)[:0:-1]
    fit.classifier.save(tmp_path)
    chances = fit.probabilities["c"]
    np.testing.assert_allclose(PoolClassifier.load(tmp_path).probabilities(items, rows)[:, 0], chances[rows], atol=1e-4)
    np.testing.assert_allclose(learner.preview("c", []).labels.probabilities, chances, atol=1e-4)
    without = Learner(problem, sample=replace(learner.sample, settings=PARTS["soft-rules"](Settings())))
    assert np.abs(without.fit([]).probabilities["c"] - chances).max() > 0.1


def test_soft_rules_do_not_depend_on_the_other_classes(world):
    alone, together = (world.learner(*names).fit([]).classifier.soft_rules for names in (["c0"], ["c0", "c1"]))
    assert alone.directions.any()
    np.testing.assert_allclose(alone.directions[0], together.directions[0], atol=1e-4)
