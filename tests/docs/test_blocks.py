"""The manual's commands and snippets run.

A page's `sh` and `python` blocks run in order, in a folder of stand-ins for the files that they name. A page whose
first block does not ingest starts where the quick start ends. A block that cannot run here says why:

    ```sh not-run="needs Docker"
"""

import re
import shutil

import pytest

from kgstore.server.local import LocalServer
from tests.docs.pages import PAGES, Block, blocks
from tests.docs.shell import run_blocks
from tests.docs.stand_ins import write_stand_ins
from tests.workers.rig import Redis

QUICK_START = "lacq ingest gqa/\nlacq embed --images photos/\nlacq learn-class car --examples 4 --budget 2\n"
_ADDRESS = re.compile(r"""\b([a-z][\w+]*)://[^\s"')]+""")


def shell(code):
    return Block("a test", "sh", "", code)


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-ins")
    write_stand_ins(folder, tmp_path_factory.mktemp("scenes"))
    return folder


@pytest.fixture(scope="module")
def started(stand_ins, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("started")
    shutil.copytree(stand_ins, scratch / "reader")
    run_blocks([shell(QUICK_START)], scratch / "reader", scratch / "exchange")
    return scratch / "reader"


@pytest.fixture
def redis_url(tmp_path):
    server = Redis(tmp_path)
    yield server.url()
    server.stop()


@pytest.fixture
def at_home(request):
    """Points a block at the tests' own servers, and refuses one that would reach any other."""

    def address(found):
        scheme = found[1].partition("+")[0]
        assert scheme in ("redis", "bolt", "neo4j"), f"a block that reaches {found[0]} must be marked not-run"
        return request.getfixturevalue("redis_url" if scheme == "redis" else "neo4j_uri")

    def rewritten(block):
        code = _ADDRESS.sub(address, block.code)
        return block._replace(code=code.replace("NEO4J_PASSWORD=...", 'NEO4J_PASSWORD="$NEO4J_PASSWORD"'))

    return rewritten


@pytest.mark.parametrize("page", [p for p in PAGES if any(b.runs for b in blocks(p))], ids=lambda page: page.name)
def test_the_page_runs(page, at_home, request, tmp_path):
    runnable = [at_home(block) for block in blocks(page) if block.runs]
    folder = tmp_path / "reader"
    shutil.copytree(request.getfixturevalue("stand_ins" if "ingest" in runnable[0].code else "started"), folder)
    try:
        run_blocks(runnable, folder, tmp_path / "exchange")
    finally:
        for record in folder.rglob("neo4j/server.json"):
            LocalServer(record.parent).stop()


@pytest.mark.parametrize("code", ["lacq status\ntrue", "lacq --nope | cat", "false\ntrue"])
def test_a_failing_command_would_be_noticed(code, tmp_path):
    with pytest.raises(pytest.fail.Exception, match="a test"):
        run_blocks([shell(code)], tmp_path, tmp_path / "exchange")


def test_a_failing_snippet_would_be_noticed(tmp_path):
    with pytest.raises(ZeroDivisionError):
        run_blocks([Block("a test", "python", "", "1 / 0")], tmp_path, tmp_path / "exchange")
