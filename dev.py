"""Set lacq up in ./.venv, then run something. It needs only Python, 3.11 to 3.14.

python3 dev.py demo            the demo
python3 dev.py test [ARGS]     every test, a file to a core; ARGS go to pytest, and -n0 keeps to one process
python3 dev.py lint            ruff, mypy, import-linter and deptry
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
BIN = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")

# What the tests run: a check that it is there, its Debian package and its Homebrew package.
PROGRAMS = {
    "Java": (["java", "-version"], "default-jre-headless", "openjdk@21"),
    "Redis": (["redis-server", "--version"], "redis-server", "redis"),
    "Chromium": (["chromium", "--version"], "chromium", "chromium"),
}

# A test process has one core, and about 3 GB with its own Neo4j.
PARALLEL = ["--numprocesses", "auto", "--maxprocesses", "6", "--dist", "loadfile"]
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def run(*command: str | Path, **variables: str) -> None:
    """Run a command with the environment's programs first on the PATH, and stop if it fails."""
    path = os.pathsep.join([str(BIN), os.environ.get("PATH", "")])
    environment = {**os.environ, **variables, "PATH": path}
    if status := subprocess.run(command, cwd=ROOT, env=environment, check=False).returncode:
        sys.exit(status)


def install_python_packages(extras: str = "") -> None:
    wanted = (ROOT / "pyproject.toml").read_bytes() + (ROOT / "constraints.txt").read_bytes()
    stamp = ENVIRONMENT / f"installed-{hashlib.sha256(wanted + extras.encode()).hexdigest()[:16]}"
    if stamp.exists():
        return
    print(f"Installing lacq into {ENVIRONMENT}. PyTorch makes this a download of a few gigabytes.", flush=True)
    if not shutil.which("uv", path=BIN):
        venv.create(ENVIRONMENT, with_pip=True)
        run(BIN / "python", "-m", "pip", "install", "--quiet", "--constraint", "constraints.txt", "uv")
    options = ["--quiet", "--system-certs", "--compile-bytecode", "--constraint", "constraints.txt"]
    run(BIN / "uv", "pip", "install", "--python", BIN / "python", *options, "--editable", f".{extras}")
    stamp.touch()


def install_programs() -> None:
    missing = {name: packages for name, (check, *packages) in PROGRAMS.items() if not works(check)}
    if not missing:
        return
    names = " and ".join(missing)
    if shutil.which("apt-get"):
        apt = [*([] if os.geteuid() == 0 else ["sudo"]), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get"]
        print(f"The tests need {names}, which will now be installed with apt-get.", flush=True)
        run(*apt, "update", "-qq")
        run(*apt, "install", "-y", "-qq", *(debian for debian, _ in missing.values()))
    elif shutil.which("brew"):
        print(f"The tests need {names}, which will now be installed with Homebrew.", flush=True)
        run("brew", "install", *(homebrew for _, homebrew in missing.values()))
    else:
        sys.exit(f"The tests need {names}. Install them, then run this again.")


def works(command: list[str]) -> bool:
    return bool(shutil.which(command[0])) and not subprocess.run(command, capture_output=True, check=False).returncode


def main(arguments: list[str]) -> None:
    if not (3, 11) <= sys.version_info < (3, 15):
        sys.exit("lacq needs Python 3.11 to 3.14.")
    task, rest = arguments[:1], arguments[1:]
    if task == ["demo"]:
        install_python_packages()
        run(BIN / "lacq", "demo", *rest)
    elif task == ["test"]:
        install_programs()
        install_python_packages("[dev]")
        run(BIN / "python", "-m", "pytest", *PARALLEL, *rest, **ONE_THREAD)
    elif task == ["lint"]:
        install_python_packages("[dev]")
        run(BIN / "ruff", "check", ".")
        run(BIN / "ruff", "format", "--check", ".")
        run(BIN / "mypy")
        run(BIN / "lint-imports")
        run(BIN / "deptry", ".")
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(sys.argv[1:])
