"""Binding an address, and serving on it until stopped."""

import mimetypes
import os
import re
import secrets
import socket
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import uvicorn

from kgstore.errors import InputError
from kgstore.files import atomic_write
from lacq.service.annotation import AnnotationService
from lacq.service.browser import is_loopback
from lacq_cli.web.app import create_app
from lacq_cli.web.guards import Access

TOKEN_VARIABLE = "LACQ_TOKEN"
TOKEN_FILE = "token"
_TOKEN = re.compile(r"[!-~]{16,}")


def access_for(host: str, names: Collection[str], folder: Path) -> tuple[Access, Path | None]:
    """Who may connect, and the file that holds the token if it was generated. No token is ever printed."""
    token, file = os.environ.get(TOKEN_VARIABLE), None
    if not token and is_loopback(host) and not names:
        return Access(), None
    if not token:
        file = folder / TOKEN_FILE
        if not file.exists():
            with atomic_write(file, mode=0o600) as stream:
                stream.write(f"{secrets.token_urlsafe(32)}\n".encode())
        token = file.read_text().strip()
    if not _TOKEN.fullmatch(token):
        raise InputError(f"{file or TOKEN_VARIABLE} must hold at least 16 ASCII characters, and no space")
    return Access(token, frozenset(name.lower() for name in (host, socket.gethostname(), *names))), file


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """A listening socket, and an address at which this machine reaches it."""
    is_ipv6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise InputError(f"cannot listen on {host}, port {port}: {cause}; --port 0 picks a free port") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms between head and body
    shown = "localhost" if host in ("", "0.0.0.0", "::") else f"[{host}]" if is_ipv6 else host
    return listener, f"http://{shown}:{listener.getsockname()[1]}/"


def server_for(service: AnnotationService, access: Access) -> uvicorn.Server:
    mimetypes.add_type("text/javascript", ".js")  # Windows may say otherwise, and modules then do not load
    return uvicorn.Server(
        uvicorn.Config(create_app(service, access), log_level="warning", server_header=False, ws="none")
    )


def run(service: AnnotationService, access: Access, listener: socket.socket) -> None:
    with suppress(KeyboardInterrupt):
        server_for(service, access).run([listener])
