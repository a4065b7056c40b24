"""Downloading jars from a Maven repository. jgo resolves them, but would keep a file that was cut off or altered."""

import hashlib
import shutil
from pathlib import Path
from typing import Any

from jgo.constants import MAVEN_CENTRAL_URL
from jgo.env import EnvironmentBuilder, LinkStrategy
from jgo.maven import MavenContext, PythonResolver
from jgo.util import http

from kgstore.files import atomic_write

_ATTEMPTS = 3
_TIMEOUT = 30  # seconds of silence


def download_jars(endpoint: str, cache: Path, repository: str = MAVEN_CENTRAL_URL) -> Path:
    """A folder in `cache` with the jars of some artifacts and their dependencies. The caller holds a lock on `cache`.

    `~/.m2` is not used, since other programs write there without that lock. An interrupted download resumes.
    """
    downloads = cache / "downloads"
    context = MavenContext(resolver=_CheckedResolver(), repo_cache=downloads, remote_repos={"central": repository})
    builder = EnvironmentBuilder(context=context, cache_dir=cache, link_strategy=LinkStrategy.COPY)
    folder = Path(builder.from_endpoint(endpoint=endpoint, update=True).path)
    shutil.rmtree(downloads, ignore_errors=True)
    return folder


class _CheckedResolver(PythonResolver):  # type: ignore[misc]
    def download(self, artifact: Any) -> Path:
        (repository,) = artifact.context.remote_repos.values()
        content = _checked(f"{repository}/{artifact.component.path_prefix.as_posix()}/{artifact.filename}")
        path = Path(artifact.cached_path)
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as stream:
            stream.write(content)
        return path


def _checked(url: str, attempts: int = _ATTEMPTS) -> bytes:
    """SHA-1 is the one checksum that Maven Central has for every file."""
    try:
        content, published = _get(url), _get(f"{url}.sha1")
        if hashlib.sha1(content, usedforsecurity=False).hexdigest().encode() not in published.lower():
            raise OSError(f"{url} does not match its checksum")
    except OSError:
        if attempts == 1:
            raise
        return _checked(url, attempts - 1)
    return content


def _get(url: str) -> bytes:
    response = http.get(url, timeout=_TIMEOUT)
    response.raise_for_status()
    return bytes(response.content)
