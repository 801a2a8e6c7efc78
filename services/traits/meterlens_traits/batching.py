"""Lets requests that arrive together share one trip to a thread, the store and Redis."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Generic, TypeVar

Result = TypeVar("Result")


class Batcher(Generic[Result]):
    """Runs one batch at a time. Nobody waits for one to fill: it is whoever arrived while the last one ran.

    So a request never joins work that began before it, and sees every change that was acknowledged by then.
    """

    def __init__(self, work: Callable[[list[str]], Mapping[str, Result | Exception]]) -> None:
        self._work = work
        self._waiting: list[tuple[str, asyncio.Future[Result]]] = []
        self._runner: asyncio.Task[None] | None = None

    async def get(self, key: str) -> Result:
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((key, future))
        if self._runner is None or self._runner.done():
            self._runner = asyncio.create_task(self._run())
        return await future

    async def _run(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, []
            keys = list(dict.fromkeys(key for key, _ in batch))
            try:
                results = await asyncio.to_thread(self._work, keys)
            except Exception as error:
                results = dict.fromkeys(keys, error)
            for key, future in batch:
                if future.cancelled():
                    continue
                if isinstance(result := results[key], Exception):
                    future.set_exception(result)
                else:
                    future.set_result(result)
