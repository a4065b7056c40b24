"""What a newcomer gets wrong, and what they are told."""

import subprocess

from tests.kgstore.readers import samples
from tests.workspace_fixtures import CommandLine


def test_an_option_of_lacq_itself_after_the_command(command_line):
    assert "goes before the command" in command_line("status", "--workspace", "other", status=2).stderr
    assert "No such option" in command_line("status", "--nope", status=2).stderr


def test_an_empty_result_says_why(command_line, tmp_path):
    command_line("ingest", samples.csv_tables(tmp_path / "tables", samples.STREET).parent)
    assert "no class has been learned" in command_line("export").stderr
    assert "no image sizes" in command_line.error("rules", "add", "sky(X) <- box_high(X)")
    assert not command_line("rules", "check", "sky(X) <- box_lying(X)").stderr
    assert "--min-probability 0" in command_line("learn-class", "car", "--budget", 0).stdout


def test_git_passes_over_the_secrets_of_the_default_workspace(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    CommandLine(tmp_path / ".lacq")("ingest", samples.coco(tmp_path, samples.STREET))
    secrets = [".lacq/token", ".lacq/neo4j/password"]
    asked = ["git", "-c", "core.excludesFile=", "check-ignore", ".lacq/workspace.json", *secrets]
    assert subprocess.check_output(asked, cwd=tmp_path, text=True).split() == secrets
