"""Joins the requests that arrive while others are being answered."""

import asyncio
from collections import deque

from serving.api.bodies import ApiError, RankBody, Reply
from serving.api.queries import Asked
from serving.api.recommender import Recommender

# Two batches at once keep the model busy with one while the other's signals are computed.
MAX_RUNNING, MAX_BATCH, MAX_BATCH_CANDIDATES = 2, 32, 5000
MAX_WAITING = 256
_Waiting = tuple[Asked, asyncio.Future[Reply]]


class Batcher:
    def __init__(self, recommender: Recommender) -> None:
        self.recommender = recommender
        self._waiting: deque[_Waiting] = deque()
        self._running: set[asyncio.Task[None]] = set()

    async def answer(self, body: Asked) -> Reply:
        """Queue a request, and return its reply. It starts at once if there is room to run it."""
        if len(self._waiting) >= MAX_WAITING:
            raise ApiError("The service is overloaded. Try again in a second.", 429)
        reply = asyncio.get_running_loop().create_future()
        self._waiting.append((body, reply))
        if len(self._running) < MAX_RUNNING:
            self._running.add(asyncio.create_task(self._work()))
        return await reply

    async def _work(self) -> None:
        """Answer batches of waiting requests until none is left."""
        while self._waiting:
            bodies, futures = zip(*self._next_batch(), strict=True)
            try:
                results: list[Reply | Exception] = [*await self.recommender.answer(bodies)]
            except Exception as error:
                results = [error] * len(bodies)
            for future, result in zip(futures, results, strict=True):
                if future.cancelled():
                    continue
                if isinstance(result, Exception):
                    future.set_exception(result)
                else:
                    future.set_result(result)
            await asyncio.sleep(0)  # Lets the replies go out even if no model was awaited.
        self._running.discard(asyncio.current_task())

    def _next_batch(self) -> list[_Waiting]:
        """Take from the queue the oldest request, and later ones of its kind."""
        kind, candidates = type(self._waiting[0][0]), 0
        batch: list[_Waiting] = []
        for entry in list(self._waiting):
            if type(body := entry[0]) is kind:
                candidates += len(body.candidates) if isinstance(body, RankBody) else 3 * body.count
                if batch and (len(batch) == MAX_BATCH or candidates > MAX_BATCH_CANDIDATES):
                    break
                batch.append(entry)
        taken = {id(entry) for entry in batch}
        self._waiting = deque(entry for entry in self._waiting if id(entry) not in taken)
        return batch
