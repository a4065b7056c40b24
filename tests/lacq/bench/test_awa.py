import numpy as np
import pytest

from kgstore.errors import InputError
from lacq.bench import awa
from lacq.bench.awa import bench_awa
from lacq.bench.papers.semantic.methods import SCORERS
from tests.lacq.similarity.menagerie import menagerie, write_menagerie


@pytest.fixture
def folder(tmp_path):
    return write_menagerie(tmp_path / "zoo", anchors=7, targets=2, images=40)


def test_the_command_reports_every_method_and_draws_the_plots(command_line, folder, tmp_path):
    arguments = "bench", "awa", folder, "--examples", 2, "--seeds", 2, "-o", tmp_path / "out"
    rows = command_line.json(*arguments)["rows"]
    found = {(row["method"], row["budget"]) for row in rows}
    assert found >= {("LME", 0), ("LME-Transfer", 0), ("lacq", 0), ("lacq", 10), ("lacq", 30)}
    assert found >= {(method, 30) for method in (*SCORERS, "lacq, 20% wrong answers", "lacq, no pool")}
    assert all(row["examples"] == 2 and 0 < row["top1"] <= 1 and row["top1_graph"] is None for row in rows)
    assert all(0 < row["map"] <= 1 for row in rows if row["method"] == "lacq")
    assert all((tmp_path / "out" / name).read_bytes().startswith(b"\x89PNG") for name in awa.PLOTS)
    assert f"{100 * rows[0]['top1']:.1f} ± {100 * rows[0]['top1_spread']:.1f}" in command_line(*arguments).stdout


def test_an_interrupted_run_resumes_where_it_stopped(folder, tmp_path, monkeypatch):
    options = {"examples": [2], "seeds": 2, "baselines": False, "output": tmp_path / "out"}
    run, seeds = awa.lacq_cells, []

    def interrupted_once(split):
        seeds.append(split.seed)
        if seeds == [0, 1]:
            raise KeyboardInterrupt
        return run(split)

    monkeypatch.setattr(awa, "lacq_cells", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        bench_awa(folder, **options)
    assert {row["seeds"] for row in bench_awa(folder, **options).rows} == {2}
    assert seeds == [0, 1, 1]


def test_the_learner_is_given_no_test_image_and_no_targets_name(tmp_path):
    zoo = menagerie(tmp_path)
    split = zoo.split(3, 2)
    ids = np.array(zoo.snapshot.nameless.object_ids)
    for with_pool, parts in ((True, split.validation), (False, [])):
        problem, truth = split.problem(with_pool=with_pool)
        items = problem.items
        assert set(items.graph.object_ids.to_pylist()) == set(
            ids[np.concatenate(split.anchors + split.examples + parts)]
        )
        assert len(items.appearance.vectors) == len(items)
        assert (items.graph.rows_of(ids[np.concatenate(split.test)].tolist()) == -1).all()
        assert items.known == items.graph.classes == zoo.anchors
        assert items.pool.any() == with_pool
        assert all(truth.named(target.name)[target.examples].tolist() == [True] * 2 for target in problem.targets)
    assert {len(rows) for rows in split.anchors} == {30}


def test_other_data_and_too_many_examples_are_refused(folder, tmp_path):
    with pytest.raises(InputError, match="from 1 to 38"):
        bench_awa(folder, examples=[39], output=tmp_path / "out")
    (folder / "predicate-matrix-continuous.txt").unlink()
    with pytest.raises(InputError, match="not Animals with Attributes"):
        bench_awa(folder, output=tmp_path / "out")
