"""Saving what can be saved of an embedded store whose log is damaged."""

from dataclasses import dataclass
from pathlib import Path

from kgstore.errors import InputError
from kgstore.stores import EMBEDDED, EMBEDDED_FOLDER
from lacq.workspace.workspace import Workspace


@dataclass(frozen=True)
class RepairReport:
    damaged_log: Path | None  # a copy of it, or None if there was no damage
    answers: int  # that the store now holds, withdrawn ones too
    last_answer_at: str | None


def repair(workspace: Workspace) -> RepairReport:
    """Keep the commits that precede the damage, and give up those after it."""
    from kgstore.stores.embedded_opening import cut_damaged_log

    if workspace.manifest.store != EMBEDDED:
        raise InputError("only the embedded store can be repaired; Neo4j recovers from its own logs when it starts")
    workspace.close()
    copy = cut_damaged_log(workspace.path / EMBEDDED_FOLDER)
    answers = workspace.store.answers()
    return RepairReport(copy, len(answers), max((answer.at for answer in answers), default=None))
