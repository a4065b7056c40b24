"""Finding Java, and fetching Neo4j's jars."""

import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import filelock
import platformdirs

from kgstore.errors import StoreError
from kgstore.files import atomic_write
from kgstore.progress import Progress

NEO4J = "5.26.30"
BROWSER = "5.24.0"
_OLDEST_JAVA = 17
_OPENED_PACKAGES = ("java.nio", "java.io", "sun.nio.ch")


def java_command(progress: Progress) -> list[str]:
    """The start of a command line that runs one of Neo4j's classes."""
    java, jars = _find_java(), _fetch_jars(progress)
    class_path = os.pathsep.join(str(jars / part / "*") for part in ("jars", "modules"))
    return [java, "-cp", class_path, *(f"--add-opens=java.base/{name}=ALL-UNNAMED" for name in _OPENED_PACKAGES)]


def _find_java() -> str:
    home = os.environ.get("JAVA_HOME")
    for java in filter(None, (home and shutil.which("java", path=Path(home, "bin")), shutil.which("java"))):
        found = re.search(r'version "(\d+)', subprocess.run([java, "-version"], capture_output=True, text=True).stderr)
        if found and int(found[1]) >= _OLDEST_JAVA:
            return java
    raise StoreError(
        "Neo4j needs Java 17 or 21; install it with `sudo apt install default-jre-headless` "
        "or `brew install openjdk@21`, or set JAVA_HOME"
    )


def _fetch_jars(progress: Progress) -> Path:
    """Neo4j is under the GPL, so it is fetched from Maven Central on first use and not shipped."""
    cache = platformdirs.user_cache_path("lacq", ensure_exists=True) / "neo4j"
    complete = cache.with_name(f"neo4j-{NEO4J}-{BROWSER}.path")
    with filelock.FileLock(cache.with_suffix(".lock")):
        if not (complete.exists() and _is_whole(cache / complete.read_text())):
            from kgstore.server.maven import download_jars

            complete.unlink(missing_ok=True)
            progress(f"Downloading Neo4j {NEO4J}, which takes a minute or two the first time", 0, None)
            try:
                built = download_jars(f"org.neo4j:neo4j:{NEO4J}+org.neo4j.client:neo4j-browser:{BROWSER}", cache)
            except (OSError, RuntimeError, ValueError) as error:
                raise StoreError(f"cannot download Neo4j: {' '.join(str(error).split())}") from error
            with atomic_write(complete) as stream:
                stream.write(os.fsencode(built.relative_to(cache)))
        return cache / complete.read_text()


def _is_whole(folder: Path) -> bool:
    """A jar that is cut off has lost its table of contents."""
    jars = list(folder.glob("*/*.jar"))
    return bool(jars) and all(map(zipfile.is_zipfile, jars))
