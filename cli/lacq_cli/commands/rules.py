"""`lacq rules`."""

from dataclasses import asdict
from pathlib import Path

import click

import lacq
from lacq_cli.commands.answers import document_of
from lacq_cli.commands.export import destination
from lacq_cli.context import Settings, json_option

classes_argument = click.argument("classes", nargs=-1, metavar="[CLASS]...")


@click.group()
def rules() -> None:
    """Show, count, state and save rules.

    \b
    Example:
      lacq rules list car
    """


@rules.command("list")
@classes_argument
@json_option
@click.pass_obj
def list_(settings: Settings, classes: tuple[str, ...], as_json: bool) -> None:
    """List the rules that were asked about, the best of the others, and which classes depend on which.

    \b
    Example:
      lacq rules list car
    """
    from lacq_cli.output import print_json, print_table, say

    found = lacq.list_rules(settings.open(), *classes, executor=settings.executor())
    dependencies: dict[str, list[str]] = {}
    for row in found:
        dependencies[row.target] = sorted({*dependencies.get(row.target, ()), *row.uses})
    if as_json:
        documents = [asdict(row) | {"class": row.target, "answers": [*map(document_of, row.answers)]} for row in found]
        print_json({"rules": documents, "dependencies": dependencies})
    elif found:
        said = [", ".join(f"{answer.value} ({answer.kind})" for answer in row.answers) for row in found]
        rows = [(row.rule, answers, row.coverage, row.precision) for row, answers in zip(found, said, strict=True)]
        print_table(["Rule", "Answers", "Coverage", "Estimated precision"], rows)
        for name, used in dependencies.items():
            if used:
                say(f"{name} depends on {', '.join(used)}.")
    else:
        say("There are no rules yet.")


@rules.command()
@click.argument("rule")
@json_option
@click.pass_obj
def check(settings: Settings, rule: str, as_json: bool) -> None:
    """Count what a rule covers, and store nothing.

    \b
    Example:
      lacq rules check 'car(X) <- of(Y,X), wheel(Y)'
    """
    from lacq_cli.output import note, print_json, say

    found = lacq.check_rule(settings.open(), rule)
    for explanation in found.absent:
        note(f"Note: {explanation}")
    if as_json:
        print_json(found)
    else:
        for line in (found.rule, found.question, f"Coverage: {found.coverage:,}"):
            say(line)


@rules.command()
@click.argument("rule", metavar="RULE|FILE")
@click.option(
    "--answer",
    type=click.Choice(["always", "usually", "sometimes", "rarely", "never"], case_sensitive=False),
    default="always",
    show_default=True,
    help="How often what the rule covers is of its class.",
)
@click.option("--by", metavar="NAME", help="Who says so.  [default: your user name]")
@json_option
@click.pass_obj
def add(settings: Settings, rule: str, answer: str, by: str | None, as_json: bool) -> None:
    """State a rule, or apply a file from `lacq rules export`, and label the pool.

    \b
    Example:
      lacq rules add 'car(X) <- of(Y,X), wheel(Y)' --answer usually
      lacq rules add rules.txt
    """
    from lacq_cli.output import note, print_json, say

    workspace = settings.open()
    if "(" in rule and ("<-" in rule or not Path(rule).is_file()):
        report = lacq.add_rule(workspace, rule, answer, by=by, executor=settings.executor())
    else:
        report = lacq.add_saved_rules(workspace, rule.removeprefix("@"), executor=settings.executor())
    for text, reason in report.left_out.items():
        note(f"Left out {text}: {reason}")
    if as_json:
        print_json(report)
        return
    for added in report.added:
        say(f"Added {added.rule}, which covers {added.coverage:,}")
    for name, count in report.labelled.items():
        say(f"{name}: {count:,} labelled.")


@rules.command()
@classes_argument
@click.option("--format", "form", type=click.Choice(["text", "cypher"]), default="text", show_default=True)
@click.option("-o", "--output", type=click.Path(dir_okay=False), help="Write here, not to stdout.")
@click.pass_obj
def export(settings: Settings, classes: tuple[str, ...], form: str, output: str | None) -> None:
    """Save rules as text that `lacq rules add` reads, or as Cypher.

    \b
    Example:
      lacq rules export car -o rules.txt
    """
    from kgstore.writers.checksums import recorded
    from kgstore.writers.destinations import write_file
    from lacq.workspace.destinations import file_destination

    workspace, to = settings.open(), destination(output, as_json=False)
    path = None if to is None else file_destination(workspace.path, to)
    text = (lacq.saved_rules if form == "text" else lacq.rules_as_cypher)(workspace, *classes)
    write_file(path, recorded(path, [text.encode()]))


COMMANDS = [rules]
