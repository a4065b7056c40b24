"""Classes taught one after another, as a user would."""

from collections import Counter
from dataclasses import replace
from statistics import fmean

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import lacq
from kgstore.comparing import with_columns
from kgstore.errors import RuleError
from lacq.api.class_specs import plan_class_specs
from lacq.api.export import label_table
from lacq.api.predict import load_model
from lacq.api.saved_model import save_model
from lacq.api.summary import simulated_quality
from lacq.training.executor import InProcess
from lacq.training.scope import Scope
from lacq.training.trainer import Trainer
from lacq.workspace.demo_data import write_demo_data
from tests.closeness import Close

NEAR_CAR = "traffic(X) <- box_same_image(X,Y), car(Y), on(X,Z), road(Z)"


class Counting(InProcess):
    def __init__(self):
        self.trained = []

    def train(self, group, aggregates, result):
        self.trained += group.names
        super().train(group, aggregates, result)


def teach(workspace, *names, **options):
    return lacq.learn_class(workspace, *names, **{"oracle": "synthetic", "budget": 2, "examples": 5} | options)


def labels(workspace, *names, **options):
    rows = label_table(workspace, *names, **options).to_pylist()
    return {(row["class"], row["object_id"]): row["probability"] for row in rows}


def test_look_alikes_compete_without_retraining_and_every_output_agrees(demo_workspace, demo_files, tmp_path):
    executor = Counting()
    teach(demo_workspace, "car", executor=executor)
    alone = labels(demo_workspace)
    teach(demo_workspace, "bus", executor=executor)
    lacq.add_rule(demo_workspace, "boat(X) <- in(X,Y), water(Y), box_wide(X)")
    lacq.learn_class(demo_workspace, "car", budget=0, executor=executor)
    assert executor.trained == ["car", "bus"]
    assert set() < labels(demo_workspace, "car").keys() < alone.keys()
    exported = labels(demo_workspace)
    assert max(Counter(object_id for _, object_id in exported).values()) == 1
    outcomes = [demo_workspace.store.publication(name) for name in ("car", "bus", "boat")]
    stored = {(o.name, row["id"]): row["probability"] for o in outcomes for row in o.labels.to_pylist()}
    assert stored == pytest.approx(exported)
    save_model(demo_workspace, to=tmp_path / "model")
    predicted = load_model(tmp_path / "model").predict(demo_files.scenes, features=demo_files.features).to_pylist()
    guessed = {(row["class"], row["object_id"]): row["probability"] for row in predicted}
    # A saved model is not told of the examples, so it may differ in their images.
    told = {ids[0].split("-")[0] for spec in demo_workspace.store.class_specs() for ids in spec.examples}
    guessed, exported = (
        {k: p for k, p in each.items() if k[1].split("-")[0] not in told} for each in (guessed, exported)
    )
    assert guessed == pytest.approx(exported, abs=1e-3)


def test_competing_does_not_lower_the_mean_average_precision_of_look_alikes(demo_workspace):
    for name in ("car", "boat", "bird", "kite", "dog", "horse", "chair", "bench"):
        teach(demo_workspace, name, budget=0)
    snapshot, fits = demo_workspace.snapshot(), Trainer(demo_workspace).train_and_publish()
    alone = [simulated_quality(snapshot, fit.spec, fit.folder.labels(name)) for name, fit in fits.items()]
    together = [simulated_quality(snapshot, fit.spec, fit.labels()) for fit in fits.values()]
    assert fmean(each.average_precision for each in together) >= fmean(each.average_precision for each in alone)


@pytest.mark.parametrize("overlaps", [(), ("bus",)])
def test_only_overlapping_classes_share_objects(demo_workspace, overlaps):
    teach(demo_workspace, "bus")
    lacq.learn_class(
        demo_workspace,
        "vehicle",
        examples=[key[1] for key in labels(demo_workspace)][5:12],
        budget=0,
        overlaps=overlaps,
    )
    shared = Counter(object_id for _, object_id in labels(demo_workspace))
    assert (max(shared.values()) == 2) == bool(overlaps)


def test_overlapping_classes_of_one_run_are_fitted_apart(demo_command_line):
    run = demo_command_line
    assert "did you mean 'bus'" in run.error("learn-class", "car", "bus", "--overlaps", "buss")
    options = "--overlaps", "bus", "--total-budget", 17, "--oracle", "synthetic"
    classes = run.json("learn-class", "car", "bus", "boat", *options)["classes"]
    assert sum(len(each["questions"]) for each in classes) == 17
    with lacq.Workspace(run.path) as workspace:
        assert len(set(Trainer(workspace).prepare(["car", "bus"]).values())) == 2


def test_undo_reaches_what_was_built_on_the_answer(demo_command_line):
    run = demo_command_line
    run("learn-class", "car", "--examples", 3, "--budget", 0)
    run("rules", "add", NEAR_CAR)
    before = Close(run("export", "traffic", "--min-probability", 0).stdout)
    run("rules", "add", "car(X) <- in(X,Y), sky(Y)")
    assert Close(run("export", "traffic", "--min-probability", 0).stdout) != before
    run("undo")
    assert Close(run("export", "traffic", "--min-probability", 0).stdout) == before
    assert "traffic depends on car." in run("rules", "list").stdout


def test_a_rule_may_mention_a_later_class_unless_that_closes_a_cycle(demo_workspace):
    teach(demo_workspace, "bus", "car", budget=0)
    assert lacq.check_rule(demo_workspace, "x(X) <- car(X)").coverage == len(labels(demo_workspace, "car"))
    lacq.add_rule(demo_workspace, "bus(X) <- box_same_image(X,Y), car(Y)", "rarely")
    lacq.add_rule(demo_workspace, "stop(X) <- box_same_image(X,Y), bus(Y)")
    assert [spec.name for spec in demo_workspace.store.class_specs()] == ["car", "bus", "stop"]
    with pytest.raises(RuleError, match="support itself"):
        lacq.add_rule(demo_workspace, "car(X) <- box_same_image(X,Y), stop(Y)")


def test_an_everyday_predicate_does_without_a_relation_that_rests_on_the_class(demo_workspace, tmp_path):
    rules = ["riding(X,Y) <- person(X), box_same_image(X,Y), horse(Y)", "horse(X) <- @on(X,Y), grass(Y)"]
    (tmp_path / "rules.txt").write_text("\n".join(rules))
    assert not lacq.add_saved_rules(demo_workspace, tmp_path / "rules.txt").left_out
    lacq.add_rule(demo_workspace, "horse(X) <- @on(X,Y), road(Y)", "never")
    assert [spec.name for spec in demo_workspace.store.class_specs()] == ["horse", "riding"]
    with pytest.raises(RuleError, match="support itself"):
        lacq.add_rule(demo_workspace, "horse(X) <- riding(Y,X)")
    with pytest.raises(RuleError, match="includes 'riding' itself"):
        lacq.add_rule(demo_workspace, "riding(X,Y) <- @on(X,Y)")


def test_an_earlier_class_gives_away_no_name_that_is_withheld_later(demo_workspace, tmp_path):
    """The two workspaces differ only in which objects were named `wheel` when `car` was taught."""
    scenes, known = demo_workspace.store.scenes(), demo_workspace.known()
    ids, names = scenes.objects["id"], scenes.objects["name"]
    cars, wheels = (ids.filter(pc.equal(names, name)).to_pylist()[:5] for name in ("car", "wheel"))
    is_renamed = pc.and_not(pc.equal(names, "wheel"), pc.is_in(ids, pa.array(wheels)))
    found = []
    for number, spelling in enumerate((names, pc.if_else(is_renamed, "thing", names))):
        with lacq.Workspace(tmp_path / str(number)) as workspace:
            workspace.store.load(replace(scenes, objects=with_columns(scenes.objects, name=spelling)), known=known)
            lacq.learn_class(workspace, "car", examples=cars, budget=0)
            lacq.add_rule(workspace, "car(X) <- of(Y,X), wheel(Y)")
            lacq.learn_class(workspace, "wheel", examples=wheels, budget=0)
            lacq.add_rule(workspace, "wheel(X) <- box_inside(X,Y), car(Y)", "usually")
            found.append((labels(workspace, "car"), labels(workspace, "wheel", min_probability=0)))
    (cars, wheels), (other_cars, other_wheels) = found
    assert cars != other_cars
    assert wheels == other_wheels


def test_a_scope_sent_as_json_gives_a_worker_the_same_table(demo_workspace, tmp_path):
    teach(demo_workspace, "car", budget=0)
    demo_workspace.store.put_class_specs(plan_class_specs(demo_workspace, ["bus"]))
    job = Trainer(demo_workspace).prepare(["bus"])["bus"].rule_job()
    scope = msgspec.json.decode(msgspec.json.encode(job.scope), type=Scope)
    rebuilt = scope.items(demo_workspace.snapshot(), cache=tmp_path).patterns
    assert rebuilt.bodies == job.items.patterns.bodies
    assert (rebuilt.matrix != job.items.patterns.matrix).nnz == 0
    assert any(atom.name == "car" for body in rebuilt.bodies for atom in body)


def test_scenes_ingested_later_are_labelled_with_no_new_question(demo_workspace, tmp_path):
    teach(demo_workspace, "car")
    lacq.add_rule(demo_workspace, NEAR_CAR.replace("traffic", "bike"), "sometimes")
    before, answers = labels(demo_workspace), lacq.list_answers(demo_workspace)
    more = write_demo_data(tmp_path / "more", images=200)
    lacq.ingest(demo_workspace, more.scenes)
    new = {object_id for _, object_id in labels(demo_workspace) if int(object_id[3:].split("-")[0]) >= 150}
    assert new and before
    assert lacq.list_answers(demo_workspace) == answers
