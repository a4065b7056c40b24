"""`lacq repair`."""

import click

import lacq
from lacq_cli.context import Settings, counted, json_option
from lacq_cli.output import print_json, say


@click.command()
@json_option
@click.pass_obj
def repair(settings: Settings, as_json: bool) -> None:
    """Save what precedes damage in the embedded store's log.

    Later commits are given up, and a copy of the log is kept. Prefer a backup, if you have a recent one.

    \b
    Example:
      lacq repair
    """
    report = lacq.repair(settings.open())
    if as_json:
        print_json(report)
    elif report.damaged_log is None:
        say("The store's log is not damaged.")
    else:
        last = f", the last from {report.last_answer_at}" if report.last_answer_at else ""
        say(f"The store holds {counted(report.answers, 'answer')}{last}. Any later ones must be given again.")
        say(f"The damaged log is kept as {report.damaged_log}.")


COMMANDS = [repair]
