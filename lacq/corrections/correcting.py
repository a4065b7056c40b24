"""`correct`: ids, or an edited export, as answers."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kgstore.errors import InputError
from kgstore.progress import Progress, silent, stage
from kgstore.readers.source import File, existing_file
from kgstore.writers.checksums import accept
from lacq.asking.terminal import current_user
from lacq.corrections import edited_labels
from lacq.corrections.edits import Deleted, Edits
from lacq.corrections.label_files import read_labels
from lacq.corrections.recording import CorrectionReport, arities, record
from lacq.fitting.course import Course
from lacq.fitting.executor import Executor
from lacq.output.history import PastExport, past_exports
from lacq.questions.objects import ObjectQuery
from lacq.storage.synonyms import load_synonyms
from lacq.storage.workspace import Location, Workspace
from lacq.teaching.pair_examples import Pair, given_pairs

Subjects = Sequence[str] | Sequence[Pair]

log = logging.getLogger("lacq")


def correct(
    workspace: Workspace,
    source: Location,
    *,
    yes: Subjects | None = None,
    no: Subjects | None = None,
    by: str | None = None,
    deleted: Deleted = None,
    dry_run: bool = False,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> CorrectionReport:
    """Record corrections as answers, and bring the labels in line. Everything is checked before anything is recorded.

    With `yes` or `no`, which hold ids, `source` is a class or a relation. Otherwise it is an export that was edited,
    and its differences from what lacq wrote are the corrections. `deleted` says what a deleted label means.
    """
    if deleted not in (None, "no", "ignore"):
        raise InputError(f"a deleted label means 'no', or is left with 'ignore'; {deleted!r} is neither")
    course, by = Course(workspace, executor=executor, progress=progress), by or current_user()
    if yes is not None or no is not None:
        return record(course, _listed(workspace, str(source), yes or (), no or ()), by, dry_run=dry_run)
    path = Path(source)
    if not path.exists() and str(source) in arities(workspace):
        raise InputError(f"say which objects are of {str(source)!r} with --yes, and which are not with --no")
    try:
        with stage(progress, f"Comparing {path.name}"):
            edits = _under_present_names(workspace, _edits_in(workspace, path, deleted))
        report = record(course, edits, by, dry_run=dry_run)
    except InputError as error:
        raise InputError(str(error) if str(path) in str(error).partition(": ")[0] else f"{path}: {error}") from error
    if path.is_file() and not (dry_run or report.left_out):
        accept(path)
    return report


def _listed(workspace: Workspace, name: str, yes: Subjects, no: Subjects) -> Edits:
    edits, is_relation = Edits(), arities(workspace).get(name) == 2
    for given, is_yes in ((yes, True), (no, False)):
        given = [given] if isinstance(given, str) else given
        subjects = given_pairs(workspace.snapshot().nameless, given) if is_relation else [(str(one),) for one in given]
        for ids in subjects:
            edits.say(ObjectQuery(name, ids), is_yes)
    return edits


def _edits_in(workspace: Workspace, path: Path, deleted: Deleted) -> Edits:
    return _table_edits(workspace, existing_file(path), deleted)


def _table_edits(workspace: Workspace, file: File, deleted: Deleted) -> Edits:
    rows = read_labels(file, workspace.snapshot().nameless, list(arities(workspace)))
    if rows["probability"].null_count == len(rows) > 0:
        return edited_labels.listed_answers(rows)
    export = edited_labels.closest(rows, _exports(workspace, edited_labels.FORMATS))
    return edited_labels.differences(rows, export, deleted)


def _exports(workspace: Workspace, formats: Sequence[str]) -> list[PastExport]:
    if found := [export for export in past_exports(workspace) if export.settings.format in formats]:
        return found
    raise InputError(
        "this workspace has no record of such an export to compare it with; if no answer or data has been added"
        " since it was written, export again to another name, with the same options, and then repeat this"
    )


def _under_present_names(workspace: Workspace, edits: Edits) -> Edits:
    """A class may have been renamed since the export."""
    synonyms, renamed = load_synonyms(workspace), Edits(left_out=edits.left_out)
    for query, is_yes in sorted(edits.answers.items(), key=lambda entry: entry[1]):  # of merged classes, a yes stands
        name = synonyms.get(query.target, query.target) if len(query.ids) == 1 else query.target
        renamed.answers[replace(query, target=name)] = is_yes
    return renamed
