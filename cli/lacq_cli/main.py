"""The `lacq` command."""

import importlib
import logging
import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from kgstore.errors import LacqError
from lacq.core.text import plain
from lacq_cli import commands
from lacq_cli.context import Settings


class _Lacq(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _errors_after_ctrl_c_as_interrupts():
                return super().invoke(ctx)
        except LacqError as error:
            raise click.ClickException(plain(error)) from error
        except click.NoSuchOption as error:
            if any(error.option_name in option.opts for option in self.params):
                raise click.UsageError(f"{error.option_name} goes before the command, right after `lacq`.") from error
            raise
        except MemoryError as error:
            raise click.ClickException("there is not enough memory") from error
        except BrokenPipeError:
            raise  # click ends quietly on it
        except OSError as error:
            raise click.ClickException(
                f"{error.filename}: {error.strerror}" if error.filename else str(error)
            ) from error


@contextmanager
def _errors_after_ctrl_c_as_interrupts() -> Iterator[None]:
    """A library that Ctrl-C stops halfway may fail while it cleans up. That is reported as Ctrl-C."""
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, KeyboardInterrupt):
            cause = cause.__context__
        if cause:
            raise KeyboardInterrupt from error
        raise


@click.group(cls=_Lacq, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.option(
    "--workspace",
    type=click.Path(file_okay=False, path_type=Path),
    envvar="LACQ_WORKSPACE",
    default=".lacq",
    metavar="DIR",
    help="Where data, answers and models are kept.  [default: $LACQ_WORKSPACE, then ./.lacq]",
)
@click.option("--broker", envvar="LACQ_BROKER", metavar="URL", help="Send heavy work to Celery workers on this Redis.")
@click.version_option(package_name="lacq")
@click.pass_context
def main(ctx: click.Context, workspace: Path, broker: str | None) -> None:
    """Teach a vision system a new class by answering a few questions.

    \b
    Example:
      lacq ingest gqa/
      lacq learn-class car --budget 5
      lacq export car --format csv
    """
    ctx.obj = Settings(workspace, broker)
    notices = logging.getLogger("lacq")
    notices.setLevel(logging.INFO)
    notices.handlers = [logging.StreamHandler()]


for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
    for command in importlib.import_module(module.name).COMMANDS:
        main.add_command(command)
