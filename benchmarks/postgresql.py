"""A temporary PostgreSQL server on loopback, for the API's tests and benchmarks."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path
from typing import Self

import psycopg

from benchmarks.server_process import free_ports

PASSWORD = "only-for-this-server"


def find_programs() -> Path | None:
    """The folder of the server's programs, which Debian keeps off the path."""
    found = [
        *Path("/usr/lib/postgresql").glob("*/bin/initdb"),
        *filter(None, [shutil.which("initdb")]),
    ]
    return Path(found[0]).parent if found else None


class PostgreSQL:
    def __enter__(self) -> Self:
        self.folder, self.port = Path(tempfile.mkdtemp()), free_ports(1)[0]
        self._user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        if self._user:
            shutil.chown(self.folder, self._user)
        (self.folder / "password").write_text(PASSWORD)
        self._run(
            "initdb",
            "--username=test",
            "--auth=scram-sha-256",
            "--pwfile=password",
            "--encoding=UTF8",
            "--no-sync",
        )
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    def start(self) -> None:
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder}"
        self._run("pg_ctl", "start", "--wait", "--log=log", f"--options={options}")

    def stop(self) -> None:
        """As a crash would, without a checkpoint."""
        self._run("pg_ctl", "stop", "--mode=immediate")

    def new_database(self) -> str:
        """The URL, with the password, of a new and empty database."""
        server, name = f"postgresql://test:{PASSWORD}@127.0.0.1:{self.port}", f"t{uuid.uuid4().hex}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def _run(self, program: str, *arguments: str) -> None:
        command = [f"{find_programs()}/{program}", *arguments, "--pgdata=data"]
        subprocess.run(
            command, cwd=self.folder, user=self._user, check=True, stdout=subprocess.DEVNULL
        )
