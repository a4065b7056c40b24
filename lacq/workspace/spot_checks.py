"""Where a class's latest spot check is kept."""

from pathlib import Path

from lacq.workspace.workspace import Workspace, digest


def spot_check_file(workspace: Workspace, name: str) -> Path:
    return workspace.path / "checks" / f"{digest(name)}.json"
