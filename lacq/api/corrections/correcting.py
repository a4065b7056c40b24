"""`correct`: ids, or an edited export, as answers."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kgstore.errors import InputError
from kgstore.progress import Progress, silent
from kgstore.readers.source import existing_file
from kgstore.writers.checksums import accept, was_exported
from lacq.api.corrections import edited_tables
from lacq.api.corrections.edited_scenes import EditedScenes
from lacq.api.corrections.edits import Deleted, Edits
from lacq.api.corrections.label_tables import is_label_file, read_labels
from lacq.api.corrections.recording import CorrectionReport, arities, record
from lacq.api.export_history import comparable_exports, last_written_to, past_exports
from lacq.api.pair_examples import Pair, given_pairs
from lacq.questions.objects import ObjectQuery
from lacq.session.terminal import current_user
from lacq.training.executor import Executor
from lacq.training.trainer import Trainer
from lacq.workspace.revisions import load_revisions
from lacq.workspace.synonyms import load_synonyms
from lacq.workspace.workspace import Location, Workspace

Subjects = Sequence[str] | Sequence[Pair]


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
    trainer, by = Trainer(workspace, executor=executor, progress=progress), by or current_user()
    if yes is not None or no is not None:
        return record(trainer, _listed(workspace, str(source), yes or (), no or ()), by, dry_run=dry_run)
    path = Path(source)
    if not path.exists() and str(source) in arities(workspace):
        raise InputError(f"say which objects are of {str(source)!r} with --yes, and which are not with --no")
    try:
        edits = _under_present_names(workspace, _edits_in(workspace, path, deleted, progress))
        report = record(trainer, edits, by, dry_run=dry_run)
    except InputError as error:
        raise InputError(str(error) if str(path) in str(error).partition(": ")[0] else f"{path}: {error}") from error
    if was_exported(path) and path.is_file() and not (dry_run or report.left_out):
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


def _edits_in(workspace: Workspace, path: Path, deleted: Deleted, progress: Progress) -> Edits:
    if path.is_dir() or not is_label_file(file := existing_file(path)):
        return EditedScenes(workspace, path, progress).edits(deleted)
    rows = read_labels(file, workspace.snapshot().nameless, list(arities(workspace)))
    revisions, in_place = load_revisions(workspace), last_written_to(workspace, path)
    if rows["probability"].null_count == len(rows) > 0:
        tables = (replace(each) for each in past_exports(workspace) if each.settings.format in edited_tables.FORMATS)
        edited_tables.refuse_outdated_list(rows, [in_place] if in_place else tables, revisions)
        return edited_tables.listed_answers(rows)
    export = edited_tables.closest(rows, comparable_exports(workspace, edited_tables.FORMATS), revisions, in_place)
    return edited_tables.differences(rows, export, deleted, revisions)


def _under_present_names(workspace: Workspace, edits: Edits) -> Edits:
    """A class may have been renamed since the export."""
    synonyms, renamed = load_synonyms(workspace), Edits(left_out=edits.left_out)
    for query, is_yes in sorted(edits.answers.items(), key=lambda entry: entry[1]):  # of merged classes, a yes stands
        name = synonyms.get(query.target, query.target) if len(query.ids) == 1 else query.target
        renamed.answers[replace(query, target=name)] = is_yes
    return renamed
