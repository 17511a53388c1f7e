"""The API in a process of its own on a loopback port, and a light client for it."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from benchmarks.server_process import PROJECT, START_SECONDS, free_ports
from serving.registry.model_registry import ModelRegistry

KEY = "a-key-for-benchmarks"


def copy_served(root: Path, copy: Path, model: str) -> Path:
    """Copy what the API needs of a finished run on which no API has started yet."""
    version = ModelRegistry(root).served()[model]
    parts = "release", version.folder.relative_to(root), version.release.weights.events
    for part in filter(None, parts):
        shutil.copytree(root / part, copy / part)
    return copy


class ApiProcess:
    def __init__(self, root: Path, *flags: str) -> None:
        [self.port] = free_ports(1)
        self._command = [
            sys.executable,
            "-m",
            "serving.api",
            f"--root={root}",
            f"--port={self.port}",
            *flags,
        ]

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.terminate()
        self.process.wait()

    def kill(self) -> None:
        """End it at once, with any publication that it has started."""
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def start(self) -> None:
        """Returns once it answers."""
        started, environment = time.monotonic(), os.environ | {"NEWSSTAND_API_KEY": KEY}
        self.process = subprocess.Popen(
            self._command, cwd=PROJECT, env=environment, stdout=sys.stderr, process_group=0
        )
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        while self.process.poll() is None and time.monotonic() < started + START_SECONDS:
            with suppress(OSError), opener.open(f"http://127.0.0.1:{self.port}/healthz"):
                self.start_seconds = time.monotonic() - started
                return
            time.sleep(0.1)
        self.process.kill()
        raise RuntimeError("The API did not start.")


class ApiClient:
    """Keeps its connections. A full client would take much of the cores that it shares."""

    def __init__(self, port: int) -> None:
        self.port = port
        self._idle: list[tuple[float, asyncio.StreamReader, asyncio.StreamWriter]] = []

    async def post(self, path: str, body: dict[str, Any]) -> tuple[int, Any]:
        """The status and the reply. The status is 0 if the connection failed."""
        payload = json.dumps(body).encode()
        head = f"POST /v1/{path} HTTP/1.1\r\nHost: api\r\nAuthorization: Bearer {KEY}\r\n"
        head += f"Content-Length: {len(payload)}\r\n\r\n"
        try:
            reader, writer = await self._connection()
            writer.write(head.encode() + payload)
            headers = (await reader.readuntil(b"\r\n\r\n")).lower()
            reply = await reader.readexactly(int(headers.split(b"content-length:")[1].split()[0]))
        except (OSError, asyncio.IncompleteReadError):
            return 0, None
        self._idle.append((time.monotonic(), reader, writer))
        status = int(headers.split()[1])
        return status, json.loads(reply) if status < 500 else None

    async def _connection(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        while self._idle:
            since, reader, writer = self._idle.pop()
            if time.monotonic() - since < 2:  # The server closes one that has been idle for 5 s.
                return reader, writer
            writer.close()
        return await asyncio.open_connection("127.0.0.1", self.port)
