"""The compose file is checked, and its commands are run, without Docker."""

import json
import os
import re
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
import yaml

from tests.workers.rig import free_port, kill, until

ROOT = Path(__file__).parents[2]
COMPOSE = ROOT / "docker" / "compose.yaml"
BIN = Path(sys.executable).parent
PASSWORDS = {"NEO4J_PASSWORD": "neo4j-secret", "REDIS_PASSWORD": "redis-secret"}


def services(**variables):
    """With `$$`, `${NAME:-default}` and `${NAME:?message}` filled in as Compose does."""

    def value(found):
        name, sign, default = found.groups()
        return "$" if not name else variables[name] if sign == "?" else variables.get(name, default)

    return yaml.safe_load(re.sub(r"\$\$|\$\{(\w+):([-?])([^}]*)\}", value, COMPOSE.read_text()))["services"]


def test_it_follows_the_compose_specification():
    subprocess.run([BIN / "check-jsonschema", "--builtin-schema", "vendor.compose-spec", COMPOSE], check=True)


@pytest.mark.parametrize("missing", PASSWORDS)
def test_no_password_has_a_default(missing):
    assert set(re.findall(rf"\$\{{{missing}(..)", COMPOSE.read_text())) == {":?"}


def test_services_are_on_loopback_watched_and_not_root():
    (image_user,) = re.findall(r"^USER (\w+)", (ROOT / "docker" / "Dockerfile").read_text(), re.MULTILINE)
    for name, service in services(**PASSWORDS).items():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))
        assert (image_user if "build" in service else service["user"].partition(":")[0]) not in ("0", "root")
        assert service["volumes"]
        assert "healthcheck" in service or name == "setup"
        assert "secret" not in json.dumps([service.get("command"), service.get("healthcheck")])


@pytest.mark.parametrize("name", ["neo4j", "worker"])
def test_slow_services_get_minutes_to_stop(name):
    assert re.fullmatch(r"[1-9]\d*m", services(**PASSWORDS)[name]["stop_grace_period"])


def test_the_gpu_worker_differs_only_in_its_devices():
    found = services(**PASSWORDS)
    gpu = dict(found["gpu-worker"])
    assert gpu.pop("profiles") == ["gpu"]
    assert gpu.pop("deploy")["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]
    assert gpu == found["worker"]


def test_the_build_gets_every_package_and_nothing_private():
    everything, *exceptions = (ROOT / ".dockerignore").read_text().split()
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert everything == "*"
    let_in = {line[1:] for line in exceptions if line.startswith("!")}
    assert let_in == {*wheel["packages"], "pyproject.toml", "constraints.txt", "README.md", "LICENSE"}


def test_its_commands_do_the_whole_job(neo4j_server, demo_files, tmp_path):
    redis_port, web_port = str(free_port()), str(free_port())
    variables = {"NEO4J_PASSWORD": neo4j_server.password(), "REDIS_PORT": redis_port, "WEB_PORT": web_port}
    found = services(**PASSWORDS | variables)
    outside = {
        "bolt://neo4j:7687": neo4j_server.require().bolt,
        "@redis:": "@127.0.0.1:",
        "/workspace": f"{tmp_path}/w",
    }

    def moved(text):
        return re.sub("|".join(outside), lambda part: outside[part[0]], text)

    def start(name, command=None, **options):
        environment = {key: moved(value) for key, value in found[name]["environment"].items()}
        environment |= {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "HOME": str(tmp_path)}
        words = command or map(moved, found[name]["command"])
        return subprocess.Popen(list(words), env=environment, cwd=tmp_path, **options)

    def is_healthy(name):
        kind, *command = found[name]["healthcheck"]["test"]
        return start(name, command if kind == "CMD" else ["sh", "-c", *command], stderr=subprocess.DEVNULL).wait() == 0

    def in_web(*arguments):
        run = start("web", ["lacq", *map(str, arguments), "--json"], stdout=subprocess.PIPE)
        return json.loads(run.communicate()[0])

    with ExitStack() as running:
        assert start("setup").wait() == 0
        for name in ("redis", "worker", "web"):
            assert not is_healthy(name)
            running.callback(kill, process := start(name))
            until(lambda name=name, process=process: process.poll() is not None or is_healthy(name))
            assert process.poll() is None
        assert "NOAUTH" in subprocess.check_output(["redis-cli", "-p", redis_port, "ping"], text=True)
        in_web("ingest", demo_files.scenes, "--known", demo_files.known)
        assert in_web("learn-class", "car", "--oracle", "synthetic", "--budget", 1)["classes"][0]["rules"]
        assert [(job["kind"], job["state"]) for job in in_web("jobs")["jobs"]] == [
            ("rules", "done"),
            ("training", "done"),
        ]
        page, token = f"http://127.0.0.1:{web_port}/api/workspace", (tmp_path / "w" / "token").read_text().strip()
        with httpx.Client(trust_env=False, timeout=60) as client:
            assert client.get(page).status_code == 401
            assert "car" in client.get(page, headers={"Authorization": f"Bearer {token}"}).text
