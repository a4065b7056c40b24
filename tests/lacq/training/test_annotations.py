"""Classes beside names that the data has already."""

import numpy as np
import pytest

import lacq
from kgstore.rules.join import covered
from kgstore.rules.parser import parse_rule
from lacq.training.trainer import Trainer


def labelled(workspace, name, **options):
    return {row["object_id"] for row in lacq.label_table(workspace, name, **options).to_pylist()}


def items_of(workspace, name):
    return Trainer(workspace).prepare([name])[name].items


def mentioned(items):
    return {atom.name for body in items.patterns.bodies for atom in body}


@pytest.mark.parametrize("fixture", ["own_workspace", "demo_workspace"])
def test_a_class_labels_the_named_objects_that_it_overlaps(fixture, request, truth, demo_files, tmp_path):
    workspace, people = request.getfixturevalue(fixture), [each for each in truth if truth[each] == "person"]
    lacq.learn_class(workspace, "animal", examples=people[:5], budget=0)
    assert labelled(workspace, "animal", min_probability=0) & set(people) == set(people[:5])
    lacq.learn_class(workspace, "animal", overlaps="person", budget=0)
    assert labelled(workspace, "animal", min_probability=0) >= set(people)
    lacq.add_rule(workspace, "animal(X) <- person(X)")
    found = labelled(workspace, "animal") & set(people[5:])
    assert len(found) > 0.8 * len(people)
    lacq.save_model(workspace, to=tmp_path / "model")
    predicted = lacq.load_model(tmp_path / "model").predict(workspace.store.scenes(), features=demo_files.features)
    assert set(predicted["object_id"].to_pylist()) & set(people[5:]) == found


def test_a_stated_rule_declares_an_overlap_unless_it_says_never(own_workspace):
    lacq.learn_class(own_workspace, "boat", budget=0)
    boats = labelled(own_workspace, "boat")
    lacq.add_rule(own_workspace, "vessel(X) <- boat(X)")
    assert labelled(own_workspace, "boat") == boats
    assert len(labelled(own_workspace, "vessel") & boats) > 0.8 * len(boats)
    lacq.add_rule(own_workspace, "vessel(X) <- person(X)", "never")
    lacq.add_rule(own_workspace, "vessel(X) <- in(X,Y), water(Y)", "usually")
    assert [spec.overlaps for spec in own_workspace.store.class_specs()] == [(), ("boat",)]


def test_a_detached_run_declares_overlaps(demo_command_line):
    demo_command_line("learn-class", "car", "--overlaps", "person", "--detach")
    with lacq.Workspace(demo_command_line.path) as workspace:
        assert workspace.store.class_specs()[0].overlaps == ("person",)


def test_later_classes_see_annotated_and_learned_members_but_not_their_own_name(own_workspace):
    lacq.learn_relation(own_workspace, "of", budget=0)
    lacq.learn_class(own_workspace, "car", budget=0)
    labels = labelled(own_workspace, "car")
    lacq.learn_class(own_workspace, "bus", budget=0)
    items = items_of(own_workspace, "bus")
    assert mentioned(items) & {"of", "car", "bus"} == {"of", "car"}
    assert "car" not in mentioned(items_of(own_workspace, "car"))
    assert "of" not in mentioned(items_of(own_workspace, "of"))
    cars = items.graph.of_class("car")
    assert set(items.graph.object_ids.take(cars).to_pylist()) == labels
    assert len(cars) > own_workspace.snapshot().named("car").sum()
    rule = parse_rule("bus(X) <- of(X,Y), car(Y)")
    assert np.array_equal(items.covered(rule), covered(items.graph, rule))
    assert len(items.covered(rule)) > len(items.patterns.covered(items.patterns.column_of[rule.body]))


def test_a_relation_that_is_withheld_on_a_users_own_data_stays_hidden(own_workspace):
    lacq.learn_relation(own_workspace, "of", oracle="synthetic", budget=0)
    lacq.learn_class(own_workspace, "car", budget=0)
    items = items_of(own_workspace, "car")
    assert "of" not in mentioned(items)
    assert len(items.graph.pairs("of")[0]) == len(lacq.label_table(own_workspace, "of"))
