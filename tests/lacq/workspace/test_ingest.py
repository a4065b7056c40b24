import numpy as np
import pytest
from filelock import FileLock

from kgstore.errors import InputError, LacqError, StoreError
from kgstore.matrices import snapshot_of
from kgstore.scenes import Counts
from kgstore.snapshots import MATRICES, read_snapshot
from lacq.workspace.features import load_descriptions, load_features
from lacq.workspace.ingest import ingest
from lacq.workspace.workspace import Workspace
from tests.kgstore.readers import samples
from tests.kgstore.readers.samples import STREET, Picture, Thing, dump, write_rows
from tests.kgstore.test_snapshots import arrays

BUS = Picture(3, [Thing(31, "bus", (0, 0, 9, 9)), Thing(32, "auto", (9, 9, 9, 9))], [])


@pytest.fixture
def workspace(tmp_path):
    with Workspace(tmp_path / "workspace") as opened:
        yield opened


@pytest.fixture
def street(tmp_path):
    return samples.gqa(tmp_path / "street", STREET)


@pytest.fixture
def vectors(tmp_path):
    np.savez(tmp_path / "f.npz", ids=[11, 12, 21], features=np.eye(3))
    return tmp_path / "f.npz"


def names(workspace):
    return {row["id"]: row["name"] for row in workspace.store.scenes().objects.to_pylist()}


def state(workspace):
    files = {path.name: path.read_bytes() for path in workspace.path.iterdir() if path.suffix in (".json", ".arrow")}
    return workspace.store.version(), files, list(workspace.path.glob("*.partial"))


@pytest.mark.parametrize("write", samples.WRITERS)
def test_a_repeat_adds_nothing(write, workspace, tmp_path):
    write(tmp_path / "data", STREET)
    first = ingest(workspace, tmp_path / "data")
    before = state(workspace)
    assert ingest(workspace, tmp_path / "data").added == Counts(0, 0, 0)
    assert state(workspace) == before
    assert first.added == first.total == workspace.store.counts()


def test_later_files_add_images_objects_edges_features_and_proposals(workspace, street, vectors, tmp_path):
    ingest(workspace, street)
    later = [
        samples.gqa(tmp_path / "more", [BUS]),
        write_rows(tmp_path / "boxes.csv", [["object_id", "image_id"], [13, 1]]),
        write_rows(
            tmp_path / "relations.csv", [["subject_id", "relation", "object_id"], [13, "on", 11], [9, "on", 11]]
        ),
        dump(tmp_path / "found.json", [{"image_id": 1, "bbox": box} for box in ([2, 4, 30, 21], [50, 0, 5, 5])]),
        vectors,
    ]
    added = [ingest(workspace, path).added for path in later]
    assert added == [Counts(1, 2, 0), Counts(0, 1, 0), Counts(0, 0, 1), Counts(0, 1, 0), Counts(0, 0, 0)]
    assert workspace.store.counts() == Counts(3, 8, 3)
    assert workspace.store.scenes().images["width"].to_pylist() == [64] * 3
    assert load_features(workspace).ids.to_pylist() == ["11", "12", "21"]


def test_each_ingest_leaves_the_matrices_that_an_export_would_give(workspace, street, tmp_path):
    redrawn = samples.gqa(tmp_path / "again", [Picture(1, [Thing(11, "van", (2, 4, 30, 20))], []), BUS])
    (tmp_path / "synonyms.txt").write_text("vehicle, van\n")
    steps = [(street, {}), (redrawn, {"replace": True}), (None, {"synonyms": tmp_path / "synonyms.txt"})]
    for path, options in [*steps, (None, {"known": "top:1"})]:
        ingest(workspace, path, **options)
        cached = read_snapshot(workspace.path / MATRICES, workspace.store.version())
        np.testing.assert_equal(arrays(cached), arrays(snapshot_of(workspace.store.scenes())))


def test_genome_files_may_come_one_at_a_time(data, workspace):
    for name in ("objects.json", "relationships.json"):
        ingest(workspace, data / "visual-genome" / name)
    assert ingest(workspace, data / "visual-genome").added == Counts(0, 0, 0)


def test_an_id_with_other_content_is_refused_unless_replaced(workspace, street, vectors, tmp_path):
    ingest(workspace, street, features=vectors)
    before = state(workspace)
    redrawn = samples.gqa(tmp_path / "again", [Picture(1, [Thing(11, "van", (2, 4, 30, 20))], []), BUS])
    with pytest.raises(InputError, match=r"object '11' is already .*name 'car' and 'van'.*--replace"):
        ingest(workspace, redrawn)
    assert state(workspace) == before
    report = ingest(workspace, redrawn, replace=True)
    assert (report.replaced, report.removed) == (Counts(0, 1, 0), Counts(0, 1, 1))
    assert names(workspace) == {"11": "van", "21": "man", "22": "café", "31": "bus", "32": "auto"}
    assert load_features(workspace).ids.to_pylist() == ["11", "21"]


def test_replacing_a_row_keeps_the_rest_of_its_image(workspace, street, tmp_path):
    ingest(workspace, street)
    ingest(
        workspace, write_rows(tmp_path / "fix.csv", [["object_id", "image_id", "name"], [12, 1, "tire"]]), replace=True
    )
    assert (names(workspace)["12"], workspace.store.counts()) == ("tire", Counts(2, 4, 2))


def test_the_choice_of_known_names_stays_until_it_is_changed(workspace, street, tmp_path):
    assert ingest(workspace, street, known="top:2").withheld_names == 2
    ingest(workspace, samples.gqa(tmp_path / "more", [BUS]))
    assert set(workspace.known()) == {"café", "car"}
    (tmp_path / "known.txt").write_text("bus\n\nman\nCar\n")
    assert ingest(workspace, None, known=tmp_path / "known.txt").notes == ("No object is named 'Car' (from --known).",)
    assert set(workspace.known()) == {"bus", "man", "Car"}
    ingest(workspace, None, known="all")
    ingest(workspace, street)
    assert workspace.store.known() is None


def test_a_workspace_that_withheld_nothing_does_not_start_to(workspace, street, tmp_path):
    ingest(workspace, street)
    assert ingest(workspace, samples.gqa(tmp_path / "more", [BUS])).withheld_names == 0


def test_synonyms_rename_stored_and_later_objects(workspace, street, tmp_path):
    ingest(workspace, street, known="top:2")
    (tmp_path / "synonyms.txt").write_text("# mine\nvehicle, car\nvehicle;auto\n")
    assert ingest(workspace, None, synonyms=tmp_path / "synonyms.txt").renamed == 1
    ingest(workspace, samples.gqa(tmp_path / "more", [*STREET, BUS]))
    assert (names(workspace)["11"], names(workspace)["32"]) == ("vehicle", "vehicle")
    assert set(workspace.known()) == {"café", "vehicle"}
    (tmp_path / "synonyms.txt").write_text("a,c\nb,c\n")
    with pytest.raises(InputError, match="'c' is listed under both 'a' and 'b'"):
        ingest(workspace, None, synonyms=tmp_path / "synonyms.txt")


@pytest.mark.parametrize(
    "options", [{"known": "top:many"}, {"known": "nowhere"}, {"images": "nowhere"}, {"features": "nowhere"}]
)
def test_a_failed_ingest_makes_no_workspace(options, street, tmp_path):
    with pytest.raises(InputError, match=next(iter(options.values()))):
        ingest(tmp_path / "new", street, **options)
    assert not (tmp_path / "new").exists()


def test_a_dry_run_reports_and_changes_nothing(workspace, street, vectors, tmp_path):
    before = state(workspace)
    for target in (workspace, tmp_path / "new"):
        assert ingest(target, street, features=vectors, images=tmp_path, dry_run=True).added == Counts(2, 4, 2)
    assert state(workspace) == before
    assert not (tmp_path / "new").exists()


def test_a_failed_load_leaves_no_features_behind(workspace, street, vectors, tmp_path):
    def fail(stage, done, total):
        if stage.startswith("Loading"):
            raise StoreError("interrupted")

    before = state(workspace)
    for target in (workspace, tmp_path / "new"):
        with pytest.raises(StoreError):
            ingest(target, street, features=vectors, images=tmp_path, progress=fail)
    assert state(workspace) == before
    assert not (tmp_path / "new").exists()


def test_folders_of_photographs_are_recorded_once(workspace, street, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        ingest(workspace, street, images="street")
    assert Workspace(workspace.path).manifest.images == (str(street.parent.resolve()),)


def test_a_second_ingest_at_once_is_refused(workspace, street):
    with FileLock(workspace.path / "ingest.lock"), pytest.raises(LacqError, match="another ingest is running"):
        ingest(workspace, street)


def test_awa_withholds_its_test_classes_and_keeps_descriptions(data, workspace):
    report = ingest(workspace, data / "awa")
    assert (report.known_names, report.withheld_names, report.features) == (40, 10, 9780)
    assert load_descriptions(workspace)["zebra"].shape == (85,)
