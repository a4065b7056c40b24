import shutil
from functools import cache
from types import SimpleNamespace

import pytest

import lacq
from lacq.workspace.demo_data import write_demo_data
from tests.faults.rig import KEYS, Answering, Exporting, Job, exported, holdings, teaching
from tests.workspace_fixtures import CommandLine


@pytest.fixture(scope="session")
def templates(tmp_path_factory):
    """Tiny data, and workspaces in which a class has no answer, an answer that it is not trained on, and all four."""
    root = tmp_path_factory.mktemp("faults")
    first, second = (write_demo_data(root / f"data{seed}", images=24 + 6 * seed, seed=seed) for seed in (0, 1))
    (root / "synonyms.txt").write_text("bike, bus\n")
    started, untrained, taught = (CommandLine(root / name) for name in ("started", "untrained", "taught"))
    ingest = ("ingest", first.scenes, "--features", first.features, "--known", first.known)
    started(*ingest)
    started("learn-class", "car", "--examples", 2, "--budget", 0)
    shutil.copytree(started.path, taught.path)
    taught("learn-class", "car", "--budget", len(KEYS), keys=KEYS)
    shutil.copytree(taught.path, untrained.path, ignore=shutil.ignore_patterns("cache"))
    with lacq.Workspace(untrained.path) as workspace:
        workspace.store.withdraw(1)
    again = ("ingest", second.scenes, "--features", second.features, "--replace")
    again += ("--synonyms", root / "synonyms.txt", "--images", root)
    return SimpleNamespace(started=started.path, untrained=untrained.path, taught=taught.path, ingests=(ingest, again))


@pytest.fixture(scope="session")
def rehearsed(templates, tmp_path_factory):
    """Gives a job that has been run once on a store without a fault."""

    @cache
    def rehearsed(name, store):
        jobs = {
            "first ingest": Job(None, templates.ingests[0], holdings),
            "later ingest": Job(
                templates.taught, templates.ingests[1], lambda path: (holdings(path), teaching(path)[0])
            ),
            "answering": Answering(templates.started, ("learn-class", "car", "--budget", len(KEYS)), teaching, KEYS),
            "training": Job(templates.untrained, ("learn-class", "car", "--budget", 0), teaching),
            "file export": Exporting(templates.taught, ("export", "--min-probability", 0), exported),
            "folder export": Exporting(
                templates.taught, ("export", "--min-probability", 0, "--format", "yolo"), exported
            ),
        }
        return jobs[name].rehearse(tmp_path_factory.mktemp("rehearsal"), store)

    return rehearsed


@pytest.fixture(params=["first ingest", "later ingest", "answering", "training", "file export", "folder export"])
def job_name(request):
    return request.param


@pytest.fixture
def taught(templates, command_line):
    shutil.copytree(templates.taught, command_line.path)
    return command_line
