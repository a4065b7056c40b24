"""Downloading from a small Maven repository on loopback."""

import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from kgstore.server import java
from kgstore.server.maven import download_jars

POM = b"<project><groupId>org.test</groupId><artifactId>thing</artifactId><version>1</version></project>"


def jar():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(zipfile.ZipInfo("thing.txt"), "thing" * 100)
    return content.getvalue()


@pytest.fixture
def repository():
    """Its address, and a list of what to send in place of the next jars."""
    faults = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            content = jar() if ".jar" in self.path else POM
            if self.path.endswith(".sha1"):
                content = hashlib.sha1(content).hexdigest().encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(faults.pop() if faults and self.path.endswith(".jar") else content)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", faults
        server.shutdown()


@pytest.mark.parametrize("fault", [jar()[:100], jar().replace(b"thing", b"thong")], ids=["cut", "altered"])
def test_a_bad_download_is_never_kept_and_a_retry_heals_it(repository, fault, tmp_path):
    url, faults = repository
    faults += [fault] * 4
    with pytest.raises(OSError, match=r"checksum|Connection broken"):
        download_jars("org.test:thing:1", tmp_path, url)
    assert not list(tmp_path.rglob("*.jar"))
    folder = download_jars("org.test:thing:1", tmp_path, url)
    (file,) = tmp_path.rglob("*.jar")
    assert file.read_bytes() == jar() and java._is_whole(folder)
    file.write_bytes(jar()[:100])
    assert not java._is_whole(folder)
    assert download_jars("org.test:thing:1", tmp_path, url) == folder and java._is_whole(folder)
