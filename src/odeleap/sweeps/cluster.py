"""Running the chunks of a sweep on a Dask cluster. The workers need odeleap, and no shared disk."""

import os
import pickle
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from functools import lru_cache
from itertools import islice
from typing import Any

from odeleap.errors import InputError
from odeleap.stepping.arguments import Floats
from odeleap.stepping.threads import set_num_threads
from odeleap.sweeps.plan import Chunk, Plan

_CHUNKS_PER_THREAD = 3  # enough that no worker waits for a slow neighbour, and few enough to bound memory


def run_on_cluster(plan: Plan, chunks: Iterator[Floats], client: Any) -> Generator[Chunk]:
    """Yield the results in order. `client` is a `distributed.Client`, or the address of a scheduler."""
    try:
        import distributed
    except ImportError:
        raise InputError("A sweep on a cluster needs Dask. In odeleap's clone, run: pip install '.[dask]'") from None

    # Every task carries the plan, so that no worker holds anything that its death would lose.
    packed = pickle.dumps(plan)
    pending: deque[Any] = deque()
    with ExitStack() as stack:
        if isinstance(client, str):
            try:
                client = stack.enter_context(distributed.Client(client, set_as_default=False))  # type: ignore[no-untyped-call]
            except (OSError, ValueError) as error:
                raise InputError(f"No Dask scheduler answers at {client!r}: {error}. Check the address.") from None
        elif not isinstance(client, distributed.Client):
            raise InputError(f"client must be a distributed.Client or a scheduler's address, not {client!r:.60}.")
        stack.callback(pending.clear)  # Dask cancels the tasks whose futures are gone
        try:
            while True:
                room = _CHUNKS_PER_THREAD * max(1, sum(client.nthreads().values())) - len(pending)
                for values in islice(chunks, max(room, 0)):
                    pending.append(client.submit(_run_chunk, packed, values, os.getpid(), pure=False))
                if not pending:
                    return
                yield pending.popleft().result()
        except (distributed.KilledWorker, distributed.CancelledError, OSError) as error:
            raise InputError(f"The cluster failed: {error}. Repair it, and run the same sweep again.") from error


def _run_chunk(packed: bytes, values: Floats, caller: int) -> Chunk:
    if os.getpid() != caller:
        set_num_threads(1)  # Dask already runs a task on each core
    return _unpacked(packed).run(values)


@lru_cache(maxsize=4)
def _unpacked(packed: bytes) -> Plan:
    return pickle.loads(packed)
