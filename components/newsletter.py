"""Newsletter: a list for every known reader, made as the API would make it."""

import asyncio
import json
import shutil
import threading
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sqlalchemy import select

from components.support.beam import map_shards
from components.support.settings import BeamOptions
from models.runtime import start_tensorflow
from serving.api import tables
from serving.api.bodies import RecommendBody
from serving.api.settings import ServiceSettings
from serving.files import replacing

READERS_A_SHARD, READERS_AT_ONCE = 2000, 64
_one_shard_at_a_time = threading.Lock()


def newsletter(
    *, settings: ServiceSettings, request: RecommendBody, beam: BeamOptions, out: Path
) -> int:
    """Write a line of JSON for each reader to the file `out`, and return their number."""
    start_tensorflow()
    from serving.api.service import Service

    with Service(settings).engine.connect() as database:
        reader = tables.events.c.reader
        readers = sorted(database.scalars(select(reader).where(reader != "").distinct()))
    with replacing(out) as temporary, TemporaryDirectory(dir=out.parent) as name:
        folder = Path(name).absolute()
        shards = [
            (folder / f"{start}.jsonl", readers[start : start + READERS_A_SHARD])
            for start in range(0, len(readers), READERS_A_SHARD)
        ]
        write = partial(_write_shard, settings, request)
        map_shards(write, shards, beam=beam, out=folder, description="Recommending")
        with temporary.open("wb") as whole:
            for path, _ in shards:
                with path.open("rb") as part:
                    shutil.copyfileobj(part, whole)
    return len(readers)


def _write_shard(
    settings: ServiceSettings, request: RecommendBody, shard: tuple[Path, Sequence[str]]
) -> None:
    """Make the lists for one shard's readers, and write them to its file."""
    path, readers = shard
    with _one_shard_at_a_time:
        service, loop = _load(path.parent, settings)
        lines = loop.run_until_complete(_lines(service, request, readers))
    with replacing(path) as temporary:
        temporary.write_text("".join(lines), encoding="utf-8")


async def _lines(service: Any, request: RecommendBody, readers: Sequence[str]) -> list[str]:
    """Answer `request` for each reader, as lines of JSON. Raises if the model does not answer."""
    await service.replica.sync()  # An article may have been withdrawn since the last shard.
    lines = []
    for start in range(0, len(readers), READERS_AT_ONCE):
        some = readers[start : start + READERS_AT_ONCE]
        replies = await asyncio.gather(
            *(service.answer(request.model_copy(update={"user": each})) for each in some)
        )
        for reader, reply in zip(some, replies, strict=True):
            if reply.fallback:
                raise RuntimeError("The model did not answer, so no lists were written.")
            fields = reply.model_dump(exclude={"cursor", "fallback"})
            lines.append(json.dumps({"user": reader} | fields, ensure_ascii=False) + "\n")
    await service.record_lists()
    return lines


@lru_cache(maxsize=1)
def _load(job: Path, settings: ServiceSettings) -> tuple[Any, asyncio.AbstractEventLoop]:
    """Load a service and its event loop, once for each worker and `job`."""
    start_tensorflow()
    from serving.api.service import Service

    service, loop = Service(settings), asyncio.new_event_loop()
    loop.run_until_complete(service.load())
    return service, loop
