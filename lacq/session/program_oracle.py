"""Any program as an oracle: one JSON question on its input, one answer on its output."""

import contextlib
import shlex
import subprocess
import tempfile
from pathlib import Path

import msgspec
import psutil

from kgstore.errors import InputError, LacqError
from lacq.session.session import SKIP_KEY, SKIPPED, Question, Respondent

DEFAULT_TIMEOUT = 60.0
_MAX_REPLY = 1 << 16


class OracleError(LacqError):
    """The program gave no usable answer. Its earlier answers are kept."""


class _Reply(msgspec.Struct):
    answer: str | int


class ProgramOracle:
    """Runs the command once for each question, without a shell. Its answers are recorded as a program's."""

    def __init__(self, command: str, *, name: str | None = None, timeout: float = DEFAULT_TIMEOUT) -> None:
        try:
            self._command = shlex.split(command)
        except ValueError as error:
            raise InputError(f"the oracle command cannot be read: {error}") from error
        if not self._command:
            raise InputError("the oracle command is empty")
        self._program = Path(self._command[0]).name  # its arguments may hold a key, so they are never stored or shown
        self._timeout = timeout
        self.respondent = Respondent(name or self._program, "program")

    def ask(self, question: Question) -> str:
        query = question.query
        document = {
            "class": query.target,
            "kind": query.kind,
            "text": query.text,
            "rule": question.rule and str(question.rule),
            "subject": query.subject,
            "objects": question.objects,
            "coverage": question.coverage,
            "choices": query.choices,
        }
        output = self._run(msgspec.json.encode(document) + b"\n")
        try:
            reply = msgspec.json.decode(output, type=_Reply).answer if output.startswith(b"{") else None
        except msgspec.DecodeError as error:
            raise OracleError(f"the oracle {self._program!r} printed JSON that is no answer: {error}") from error
        text = output.decode(errors="replace").strip('"') if reply is None else str(reply)
        key = SKIP_KEY if text.casefold() in (SKIP_KEY, SKIPPED) else query.key_for(text)
        if key is None:
            choices = ", ".join(choice.value for choice in query.choices)
            raise OracleError(f"the oracle {self._program!r} said {text[:80]!r}, which is not one of {choices} or skip")
        return key

    def _run(self, question: bytes) -> bytes:
        # A file, unlike a pipe, neither fills our memory nor stays open in a child that the program leaves behind.
        with tempfile.TemporaryFile() as output:
            try:
                process = subprocess.Popen(self._command, stdin=subprocess.PIPE, stdout=output)
            except OSError as error:
                raise OracleError(f"the oracle {self._program!r} cannot be run: {error.strerror}") from error
            try:
                process.communicate(question, timeout=self._timeout)
            except subprocess.TimeoutExpired:
                _kill_with_children(process)
                raise OracleError(f"the oracle {self._program!r} gave no answer in {self._timeout:g} s") from None
            if process.returncode:
                raise OracleError(f"the oracle {self._program!r} failed with status {process.returncode}")
            output.seek(0)
            return output.read(_MAX_REPLY).strip()


def _kill_with_children(process: subprocess.Popen[bytes]) -> None:
    for member in [*psutil.Process(process.pid).children(recursive=True), process]:
        with contextlib.suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()
