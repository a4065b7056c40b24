from tests.kgstore.readers import samples
from tests.kgstore.readers.samples import STREET


def test_it_says_what_was_loaded_left_out_and_withheld(command_line, tmp_path):
    file = samples.gqa(tmp_path, [STREET[0]._replace(edges=[(1, "of", 0)] * 3), STREET[1]])
    said = command_line("ingest", file, "--known", "top:1").stdout
    for part in ("2 images, 4 objects and 2 relations", "2 repeated edges", "3 withheld", "--known all", "No features"):
        assert part in said
    again = command_line.json("ingest", file)
    assert (again["images"], again["objects"], again["relations"]) == (2, 4, 2)
    assert again["added"] == {"images": 0, "objects": 0, "relations": 0}
    assert "Every name is known" in command_line("ingest", "--known", "all").stdout


def test_a_failure_or_a_dry_run_makes_no_workspace(command_line, tmp_path):
    assert "no such file" in command_line.error("ingest", tmp_path / "missing.json")
    assert "nothing was changed" in command_line("ingest", samples.coco(tmp_path, STREET), "--dry-run").stdout
    command_line("ingest", status=2)
    assert not command_line.path.exists()
