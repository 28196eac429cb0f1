"""A backup is a tar file of a pg_dump archive and, if it was generated, the secret that its credentials need."""

import os
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import IO

from django.conf import settings

from reach_site import environment
from reach_site.data_dir import DataDir
from reach_site.embedded.programs import program
from reach_site.errors import SetupError

DUMP, SECRET = "reach.dump", "secret_key"


def embedded_data() -> DataDir:
    if not settings.REACH_EMBEDDED_POSTGRES:
        raise SetupError("This command is for the embedded database. With DATABASE_URL, use pg_dump and pg_restore.")
    return DataDir(settings.REACH_DATA_DIR)


def write(data: DataDir, target: Path) -> None:
    """The file appears only when it is complete, readable by its owner alone."""
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        dump, draft = Path(scratch, DUMP), Path(scratch, "backup.tar")
        _run("pg_dump", "--format=custom", "--compress=zstd", f"--file={dump}", f"--dbname={data.database_url()}")
        draft.touch(mode=0o600)
        with draft.open("wb") as file:
            with tarfile.open(fileobj=file, mode="w") as archive:
                archive.add(dump, DUMP)
                if not environment.text("REACH_SECRET_KEY"):
                    archive.add(data.secret_file.resolve(), SECRET)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)


def load(data: DataDir, source: Path) -> None:
    """Fill the running, empty database."""
    with tarfile.open(source) as archive, tempfile.NamedTemporaryFile(dir=data.path) as dump:
        with _member(archive, DUMP) as packed:
            shutil.copyfileobj(packed, dump)
        dump.flush()
        if SECRET in archive.getnames():
            with _member(archive, SECRET) as secret:
                data.secret_file.touch(mode=0o600)
                data.secret_file.write_bytes(secret.read())
        elif not environment.text("REACH_SECRET_KEY"):
            raise SetupError("This backup was made with REACH_SECRET_KEY set. Set the same value to restore it.")
        _run("pg_restore", "--single-transaction", "--no-owner", f"--dbname={data.database_url()}", dump.name)


def _member(archive: tarfile.TarFile, name: str) -> IO[bytes]:
    if name in archive.getnames() and (member := archive.extractfile(name)):
        return member
    raise tarfile.ReadError(f"no {name}")


def _run(name: str, *arguments: str) -> None:
    finished = subprocess.run([program(name), *arguments], capture_output=True, text=True)
    if finished.returncode:
        raise SetupError(" ".join(finished.stderr.split()) or f"{name} ended with status {finished.returncode}.")
