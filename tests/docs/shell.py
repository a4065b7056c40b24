"""Runs a page's blocks in one bash session, as a reader would.

Bash hands `lacq` commands and Python blocks back to this process, so that the imports are paid for once.
"""

import os
import select
import signal
import sys
from contextlib import chdir, suppress
from pathlib import Path
from subprocess import PIPE, Popen
from unittest.mock import patch

import click
import pytest
from click.testing import CliRunner

from lacq_cli.main import main

KEYS = "2 3 y 1 2 n " * 30  # a key that does not fit the question is passed over

_PRELUDE = r"""
set -eo pipefail
exec 3>&1 4<&0 >"$EXCHANGE/log" 2>&1 </dev/null
hand_over() {
    printf '%s\0' "$@" >"$EXCHANGE/arguments"
    env -0 >"$EXCHANGE/environment"
    echo >&3 && read -r -u 4 status
    cat "$EXCHANGE/stdout"
    cat "$EXCHANGE/stderr" >&2
    return "$status"
}
lacq() {
    echo "\$ lacq $*" >&2
    if [[ " $* " =~ " "(worker|serve)" " ]]; then
        command lacq "$@"
    else
        hand_over lacq "$@"
    fi
}
"""


@click.command()
@click.argument("file")
def python(file):
    exec(compile(Path(file).read_text(encoding="utf-8"), file, "exec"), {"__name__": "__main__"})


def run_blocks(blocks, folder, exchange):
    """Fails at the first command that does. What they leave in the background is stopped."""
    exchange.mkdir()
    script = [_PRELUDE]
    for number, block in enumerate(blocks):
        script.append(f"echo '--- {block.place}'")
        if block.language == "python":
            (exchange / f"{number}.py").write_text(block.code, encoding="utf-8")
        script.append(block.code if block.language == "sh" else f'hand_over python "$EXCHANGE/{number}.py"')
    (exchange / "page.sh").write_text("\n".join(script), encoding="utf-8")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    options = {"cwd": folder, "env": os.environ | {"EXCHANGE": str(exchange), "PATH": path}, "start_new_session": True}
    with Popen(["bash", exchange / "page.sh"], stdin=PIPE, stdout=PIPE, bufsize=0, **options) as shell:
        try:
            _serve(shell, exchange)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
            log = (exchange / "log").read_text(encoding="utf-8")
            sys.stderr.write(log)  # pytest shows it if a snippet raises
    if shell.returncode:
        pytest.fail(log.rpartition("\n--- ")[2] or log, pytrace=False)


def _serve(shell, exchange):
    while shell.poll() is None:
        if select.select([shell.stdout], [], [], 0.1)[0] and shell.stdout.read(1):
            shell.stdin.write(b"%d\n" % _call(exchange))


def _call(exchange):
    (name, *arguments), variables = (
        (exchange / file).read_text(encoding="utf-8").split("\0")[:-1] for file in ("arguments", "environment")
    )
    environment = dict(variable.split("=", 1) for variable in variables)
    with patch.dict(os.environ, environment, clear=True), chdir(environment["PWD"]):
        command = main if name == "lacq" else python
        result = CliRunner().invoke(command, arguments, KEYS, catch_exceptions=False, prog_name=name)
    (exchange / "stdout").write_bytes(result.stdout_bytes)
    (exchange / "stderr").write_bytes(result.stderr_bytes)
    return result.exit_code
