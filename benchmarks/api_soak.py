"""Two replicas over PostgreSQL, while one is killed, the database crashes and models are published.

It fails if an acknowledged event is lost, a withdrawn article is served, or no new version is.
"""

import argparse
import asyncio
import itertools
import json
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path

from sqlalchemy import select

from benchmarks.api_process import ApiClient, ApiProcess, copy_served
from benchmarks.postgresql import PostgreSQL
from benchmarks.server_process import running_server
from pipeline.cli.command import run_command
from serving.api import tables
from serving.registry import connections

# How long another replica may go on serving a withdrawn article.
GRACE_SECONDS = 2
# Each withdrawal starts a publication anew, so the editors pause after this many.
WITHDRAWALS_IN_A_ROW, LONGEST_PAUSE = 6, 90


class Soak:
    def __init__(self, replicas: list[ApiProcess]) -> None:
        self.clients = [ApiClient(replica.port) for replica in replicas]
        self.running, self.counts, self.versions = True, Counter[str](), set[int]()
        self.acknowledged, self.event_ids = set[str](), itertools.count()
        self.withdrawn: dict[str, tuple[float, ApiClient]] = {}  # when, and by which replica
        self.latest: list[str] = []

    async def read(self, client: ApiClient) -> None:
        while self.running:
            await asyncio.sleep(0.1)
            reader, asked = f"soak-{random.randrange(500)}", time.monotonic()
            status, reply = await client.post("recommend", {"user": reader})
            self.counts[f"recommend {status}"] += 1
            if status != 200:
                continue
            self.counts["fallback"] += reply["fallback"]
            self.versions |= {reply["version"]} - {0}
            self.latest = [item["id"] for item in reply["items"]]
            for when, by in filter(None, map(self.withdrawn.get, self.latest)):
                self.counts["served withdrawn"] += asked > when + GRACE_SECONDS * (by is not client)
            about = {"user": reader, "list": reply["list"], "kind": "shown"}
            events = [about | {"article": id_} for id_ in self.latest]
            events.append(random.choice(events) | {"kind": "click"})
            events = [event | {"id": str(next(self.event_ids))} for event in events]
            status, _ = await client.post("events", {"events": events})
            self.counts[f"events {status}"] += 1
            if status == 200:
                self.acknowledged.update(event["id"] for event in events)

    async def edit(self) -> None:
        """Each withdrawal also makes its replica publish a new version."""
        for number in itertools.takewhile(lambda _: self.running, itertools.count()):
            await asyncio.sleep(2)
            client, leading = self.clients[number % 2], self.latest[:1]
            await client.post(
                "articles", {"articles": [{"id": f"soak {number}", "title": f"Story {number}"}]}
            )
            if (await client.post("withdraw", {"ids": leading}))[0] == 200:
                self.withdrawn.setdefault(leading[0], (time.monotonic(), client))
            if (number + 1) % WITHDRAWALS_IN_A_ROW == 0:
                served, until = len(self.versions), time.monotonic() + LONGEST_PAUSE
                while self.running and len(self.versions) == served and time.monotonic() < until:
                    await asyncio.sleep(1)

    async def run(self, replicas: list[ApiProcess], database: PostgreSQL, seconds: float) -> None:
        async def faults() -> None:
            await asyncio.sleep(seconds / 3)
            replicas[1].kill()
            await asyncio.to_thread(replicas[1].start)
            await asyncio.sleep(seconds / 3)
            await asyncio.to_thread(database.stop)
            await asyncio.sleep(3)
            await asyncio.to_thread(database.start)
            await asyncio.sleep(seconds / 3)
            self.running = False

        await asyncio.gather(faults(), self.edit(), *map(self.read, self.clients * 2))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, default=Path("runs"), help="it is not changed")
    parser.add_argument("--model", default="live")
    parser.add_argument("--seconds", type=float, default=240)
    flags = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        PostgreSQL() as database,
        redirect_stdout(sys.stderr),
    ):
        root, url = copy_served(flags.root, Path(folder), flags.model), database.new_database()
        model = f"--model_name={flags.model}", f"--model_base_path={root}/serving/{flags.model}"
        with running_server(root / "server.log", *model) as server:
            options = f"--model={flags.model}", f"--database={url}", f"--tf-serving={server.grpc}"
            with ApiProcess(root, *options) as first, ApiProcess(root, *options) as second:
                soak = Soak([first, second])
                asyncio.run(soak.run([first, second], database, flags.seconds))
        with connections.connect(root / "release").connect() as connection:
            lost = soak.acknowledged - set(connection.scalars(select(tables.events.c.id)))
    totals = {
        "acknowledged": len(soak.acknowledged),
        "lost": len(lost),
        "withdrawn": len(soak.withdrawn),
    }
    print(json.dumps(totals | {"versions": sorted(soak.versions)} | soak.counts))
    return int(bool(lost or soak.counts["served withdrawn"] or len(soak.versions) < 2))


if __name__ == "__main__":
    run_command(main)
