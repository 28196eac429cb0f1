"""Install Postgres and Valkey from conda-forge into a cache, once for each machine and user."""

import asyncio
import fcntl
import os
import shutil
import sys
import tempfile
from pathlib import Path

from reach_site import environment
from reach_site.data_dir import is_root
from reach_site.errors import SetupError

PACKAGES = ["postgresql 18.*", "valkey-server >=8,<10"]
FOLDER = "postgres-18-valkey"


def program(name: str) -> Path:
    """The path of one of the servers' programs. The first call downloads them."""
    prefix = _cache() / FOLDER
    if not (prefix / ".complete").exists():
        _install_once(prefix)
    return prefix / "bin" / name


def _cache() -> Path:
    # Root's home is closed to the user that Postgres runs as.
    shared = "/var/cache" if is_root() else environment.text("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(environment.text("REACH_CACHE_DIR") or Path(shared, "agent-reach")).expanduser().resolve()


def _install_once(prefix: Path) -> None:
    umask = os.umask(0o022)
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with (prefix.parent / "install.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (prefix / ".complete").exists():
                shutil.rmtree(prefix, ignore_errors=True)
                with tempfile.TemporaryDirectory(dir=prefix.parent) as downloads:
                    asyncio.run(_download(prefix, Path(downloads)))
                (prefix / ".complete").touch()
    except OSError as error:
        raise SetupError(f"Cannot write to {prefix.parent} ({error.strerror}). Set REACH_CACHE_DIR.") from error
    finally:
        os.umask(umask)


async def _download(prefix: Path, downloads: Path) -> None:
    import rattler  # Large, and needed only once.

    channel = environment.text("REACH_CONDA_CHANNEL", "conda-forge")
    print(f"Installing Postgres and Valkey into {prefix} (about 55 MB, once)", file=sys.stderr)
    try:
        records = await rattler.solve(
            [channel],
            PACKAGES,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=sys.stderr.isatty())
    except Exception as error:  # Rattler's exceptions share no other base.
        cause = " ".join(str(error).split())[:200]
        raise SetupError(
            f"Could not download Postgres and Valkey ({cause}). "
            "Check the network, name a mirror in REACH_CONDA_CHANNEL, or set DATABASE_URL and REDIS_URL."
        ) from error
