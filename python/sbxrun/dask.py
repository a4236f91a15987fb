"""Spreads a batch over a Dask cluster. Each worker needs this package installed."""

from __future__ import annotations

import concurrent.futures
import itertools
from typing import Any, Generator, Iterable, Mapping

from . import _batch
from ._launch import Option
from ._result import Json, Result

__all__ = ["batch"]

# Enough to keep every worker busy while finished chunks are fetched.
CHUNKS_PER_THREAD = 3


def batch(client: Any, requests: Iterable[_batch.Request], *, chunk_size: int = 64, jobs: int = 1,
          **options: Option) -> Generator[Result, None, None]:
    """As sbxrun.batch(), on the workers of a `distributed.Client`.

    Each Dask task runs `chunk_size` requests, `jobs` at a time. When a worker dies its chunks run
    again elsewhere, so a request can run twice, but it yields exactly one result. Paths in the
    options are the workers' own.
    """
    if chunk_size < 1:
        raise ValueError("chunk_size must be 1 or more")
    numbered = map(_batch.request_members, requests, itertools.count())
    chunks = iter(lambda: list(itertools.islice(numbered, chunk_size)), [])
    # Not pure: Dask would take two equal chunks for one task.
    executor = client.get_executor(pure=False)
    pending: set[concurrent.futures.Future[list[Result]]] = set()
    try:
        while True:
            window = CHUNKS_PER_THREAD * max(1, sum(client.nthreads().values()))
            for chunk in itertools.islice(chunks, max(0, window - len(pending))):
                pending.add(executor.submit(_run_chunk, chunk, jobs, options))
            if not pending:
                return
            done, pending = concurrent.futures.wait(
                pending, return_when=concurrent.futures.FIRST_COMPLETED)
            for future in done:
                yield from future.result()
    finally:
        executor.shutdown(wait=False)


def _run_chunk(chunk: list[Json], jobs: int, options: Mapping[str, Any]) -> list[Result]:
    return list(_batch.batch(chunk, jobs=jobs, **options))
