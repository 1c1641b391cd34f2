"""Sketching through Dask: one task for each partition or file, then a tree of merges."""

import asyncio
import os
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from momentbounds.core.errors import InputError
from momentbounds.moments.pilot import pilot_indices
from momentbounds.moments.samples import with_sketch_columns
from momentbounds.moments.sketch import MomentSketch
from momentbounds.tables.inputs import ReadOptions, Table, open_source
from momentbounds.tables.partitioned import PartitionedSource
from momentbounds.tables.source import Source
from momentbounds.tables.table import NoCompleteRowsError, choose_columns, no_complete_rows

_MERGED_AT_ONCE = 8
_CONNECT_SECONDS = 5


def open_for_workers(
    sources: Mapping[str, Any], options: ReadOptions, columns: tuple[str, ...] | None
) -> list[Table]:
    """Tables that only workers read, with a sketch's `columns` or else those of the first."""
    tables: list[Table] = []
    for name, source in sources.items():
        if isinstance(source, str | os.PathLike):  # Workers have their own working folders.
            source = name = os.path.abspath(os.path.expanduser(source))
        opened = PartitionedSource(source, name, partial(open_source, options=options))
        if columns is None:
            tables.append(choose_columns(opened, options, tables[0].pattern if tables else None))
        else:
            tables.append(with_sketch_columns(opened, columns, options))
    return tables


def pilot_rows(tables: Sequence[Table], seed: int) -> NDArray[np.float64]:
    """The rows that a single stream would choose. Counting comes first, as it fixes positions."""
    import dask

    counts = dask.compute(*(_tasks(table, _count) for table in tables))
    for table, own in zip(tables, counts, strict=True):
        if not any(own):
            raise no_complete_rows(table.name)
    sizes = [count or 0 for own in counts for count in own]
    starts, indices = np.cumsum([0, *sizes]), pilot_indices(sum(sizes), seed)
    shares = iter(zip(np.split(indices, indices.searchsorted(starts[1:-1])), starts, strict=False))
    picks = []
    for table, own in zip(tables, counts, strict=True):
        for index in range(len(own)):
            share, start = next(shares)
            if len(share):
                picks.append(_task(table, index, partial(_pick, share - start)))
    return np.concatenate(dask.compute(*picks))


def sketches(pattern: MomentSketch, tables: Sequence[Table]) -> Generator[MomentSketch, None, None]:
    """A sketch of each table. Only sketches leave the workers."""
    import dask

    work = partial(_sketched, pattern.empty())
    parts = dask.compute(*(_tree(_tasks(table, work)) for table in tables))
    for table, part in zip(tables, parts, strict=True):
        if part is None or not part.rows:
            raise no_complete_rows(table.name)
        yield part


def _tasks(table: Table, work: Callable[[Table], Any]) -> list[Any]:
    assert isinstance(table.source, PartitionedSource)
    return [_task(table, index, work) for index in range(table.source.partitions)]


def _task(table: Table, index: int, work: Callable[[Table], Any]) -> Any:
    assert isinstance(table.source, PartitionedSource)
    choice: tuple[Any, ...] = (table.positions, table.columns, {}, table.drop_missing)
    return table.source.task(index, partial(_on_table, work, choice))


def _on_table(work: Callable[[Table], Any], choice: tuple[Any, ...], source: Source) -> Any:
    return work(Table(source, *choice).for_moments())


def _scan(partition: Table) -> Iterator[tuple[NDArray[np.float64], int]]:
    """Unlike a whole table, one partition may lose all its rows to missing values."""
    with suppress(NoCompleteRowsError):
        yield from partition.scan()


def _count(table: Table) -> int:
    return sum(len(block) for block, _ in _scan(table))


def _pick(indices: NDArray[np.int64], table: Table) -> NDArray[np.float64]:
    picked, start = [], 0
    for block, _ in _scan(table):
        first, last = indices.searchsorted([start, start + len(block)])
        picked.append(block[indices[first:last] - start])
        start += len(block)
    return np.concatenate(picked)


def _sketched(pattern: MomentSketch, table: Table) -> MomentSketch:
    part = pattern.empty()
    for block, dropped in _scan(table):
        part.update(block, dropped=dropped)
    return part


def _tree(tasks: list[Any]) -> Any:
    import dask

    while len(tasks) > 1:
        groups = (tasks[i : i + _MERGED_AT_ONCE] for i in range(0, len(tasks), _MERGED_AT_ONCE))
        tasks = [dask.delayed(_merged)(*group) for group in groups]
    return tasks[0]


def _merged(*parts: MomentSketch | None) -> MomentSketch | None:
    """A new sketch, since Dask may run a task again on the same inputs."""
    found = [part for part in parts if part is not None]
    if not found:
        return None
    total = found[0].empty()
    for part in found:  # Partitions are pieces of one table, and may be alike.
        total._add_moments(part)
        total._content += part._content
    return total


@contextmanager
def connected(scheduler: Any) -> Iterator[None]:
    """Run Dask's tasks on the cluster with this address or client. None changes nothing."""
    if scheduler is None:
        yield
        return
    try:
        import dask
        import distributed
    except ImportError:
        raise InputError(
            "`scheduler=` needs Dask; install it with: pip install 'momentbounds[dask]'"
        ) from None
    with ExitStack() as stack:
        client = scheduler
        if not isinstance(scheduler, distributed.Client):
            client = _client(scheduler)
            stack.callback(client.close)
        lost = (
            distributed.KilledWorker,
            distributed.CancelledError,
            distributed.comm.CommClosedError,
        )
        try:
            with dask.config.set(scheduler=client.get):
                yield
        except lost as error:
            raise InputError(
                f"the cluster lost a task ({type(error).__name__}); its logs will say why"
            ) from error
        except (ModuleNotFoundError, RuntimeError) as error:
            # The scheduler reports a missing module as a graph that it cannot unpack.
            if isinstance(error, RuntimeError) and "deserializ" not in str(error):
                raise
            raise InputError(
                "the cluster cannot load the tasks; install this version of momentbounds "
                "on its scheduler and workers"
            ) from error


def _client(address: object) -> Any:
    import distributed

    if not isinstance(address, str) or not address.strip():
        raise InputError("`scheduler=` must be an address such as tcp://HOST:8786, or a Client")
    try:
        with ThreadPoolExecutor(1) as thread:  # In Jupyter, this thread already runs a loop.
            thread.submit(asyncio.run, _greet(address)).result()
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except OSError:
        raise InputError(
            f"no Dask scheduler answered at {address!r}; check `scheduler=` and that it is running"
        ) from None
    except (TypeError, ValueError) as error:
        raise InputError(
            f"`scheduler=` must be an address such as tcp://HOST:8786, not {address!r}"
        ) from error


async def _greet(address: str) -> None:
    """A client's own timeout omits the handshake, so it waits for ever on a silent port."""
    import distributed

    security = distributed.Security().get_connection_args("client")
    async with asyncio.timeout(_CONNECT_SECONDS):
        connection = await distributed.comm.connect(address, _CONNECT_SECONDS, **security)
        await connection.close()
