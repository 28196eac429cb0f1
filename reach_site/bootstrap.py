"""Build a clone's .venv from a requirements file. `./reach` runs this with nothing but the standard library."""

import fcntl
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"


def install(requirements: str) -> None:
    fcntl.flock(os.open(ROOT, os.O_RDONLY), fcntl.LOCK_EX)  # Another `./reach` may be doing the same.
    if not (VENV / "bin/python").exists() or not (VENV / "bin/pip").exists():
        _run([sys.executable, "-m", "venv", "--clear", VENV], "Could not create .venv (Debian needs python3-venv).")
    wanted, installed = (ROOT / requirements).read_bytes(), VENV / requirements
    if not installed.exists() or installed.read_bytes() != wanted:
        print(f"Installing {requirements} into {VENV} (once; about a minute)", file=sys.stderr)
        pip = [VENV / "bin/python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        _run([*pip, "-r", requirements], f"Could not install {requirements}. Check the network and try again.")
        installed.write_bytes(wanted)


def _run(command: list, failure: str) -> None:
    # Standard output stays clean for commands such as `key`.
    if subprocess.run(command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=sys.stderr).returncode:
        sys.exit(f"reach: {failure}")


if __name__ == "__main__":
    install(sys.argv[1])
