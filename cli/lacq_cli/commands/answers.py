"""`lacq answers`, `lacq undo`, `lacq forget` and `lacq rename`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

import lacq
from lacq_cli import output
from lacq_cli.context import Settings, counted, json_option

if TYPE_CHECKING:
    from kgstore.records import Answer


@click.command()
@click.argument("classes", nargs=-1, metavar="[CLASS]...")
@json_option
@click.pass_obj
def answers(settings: Settings, classes: tuple[str, ...], as_json: bool) -> None:
    """List the answers in force.

    \b
    Example:
      lacq answers car
    """
    found = lacq.list_answers(settings.open(), *classes)
    if as_json:
        output.print_json({"answers": [document_of(answer) for answer in found]})
    elif found:
        rows = [(answer.target, _question(answer), answer.value, _who(answer), answer.seconds) for answer in found]
        output.print_table(["Class", "Question", "Answer", "By", "Seconds"], rows)
    else:
        output.say("There are no answers yet.")


@click.command()
@click.argument("classes", nargs=-1, metavar="[CLASS]")
@click.option("--by", metavar="NAME", help="Withdraw this respondent's last answer.")
@click.option("--batch", is_flag=True, help="Withdraw all that the last `lacq correct` recorded with it.")
@json_option
@click.pass_obj
def undo(settings: Settings, classes: tuple[str, ...], by: str | None, batch: bool, as_json: bool) -> None:
    """Withdraw the last answer. The labels follow.

    \b
    Example:
      lacq undo
    """
    if batch:
        gone = settings.call(lacq.undo_batch, *classes, by=by)
        if as_json:
            output.print_json({"withdrawn": [document_of(answer) for answer in gone]})
        else:
            output.say(f"Withdrew {counted(len(gone), 'answer')} by {_who(gone[0])}.")
        return
    answer = settings.call(lacq.undo, *classes, by=by)
    if as_json:
        output.print_json({"withdrawn": document_of(answer)})
    else:
        output.say(f"Withdrew {answer.value!r} by {_who(answer)}: {_question(answer)}")


@click.command()
@click.argument("name", metavar="CLASS")
@json_option
@click.pass_obj
def forget(settings: Settings, name: str, as_json: bool) -> None:
    """Remove a learned class or relation.

    Its rules, labels and spot check go, and its answers are withdrawn. Names that came with the data stay.

    \b
    Example:
      lacq forget Car
    """
    withdrawn = settings.call(lacq.forget, name)
    if as_json:
        output.print_json({"forgotten": name, "withdrawn": [document_of(answer) for answer in withdrawn]})
    else:
        output.say(f"Forgot {name}, and withdrew {counted(len(withdrawn), 'answer')}.")


@click.command()
@click.argument("old")
@click.argument("new")
@click.option("--merge", is_flag=True, help="Join it with NEW, which exists already. This cannot be undone.")
@json_option
@click.pass_obj
def rename(settings: Settings, old: str, new: str, merge: bool, as_json: bool) -> None:
    """Rename a class or a learned relation.

    Its annotations, examples, answers and rules follow, and so does data that is ingested later.

    \b
    Example:
      lacq rename automobile car
      lacq rename Car car --merge
    """
    settings.call(lacq.rename, old, new, merge=merge)
    if as_json:
        output.print_json({"old": old, "new": new})
    else:
        output.say(f"{old!r} is now {new!r}.")


def document_of(answer: Answer) -> dict[str, object]:
    shared = ("number", "kind", "subject", "text", "low", "high", "by", "source", "at", "seconds")
    return {"class": answer.target, "answer": answer.value} | {field: getattr(answer, field) for field in shared}


def _question(answer: Answer) -> str:
    return f"{answer.text} ({', '.join(answer.subject)})" if answer.kind == "object" else answer.text


def _who(answer: Answer) -> str:
    return f"{answer.by} (program)" if answer.source == "program" else answer.by


COMMANDS = [answers, undo, forget, rename]
