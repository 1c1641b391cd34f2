"""`sketch`: summarises tables in constant memory, here or on Dask's workers."""

import asyncio
import filecmp
import os
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from momentbounds.core.arrays import Floats
from momentbounds.core.errors import InputError
from momentbounds.core.progress import progress_bar
from momentbounds.core.validate import checked_options, no_effect, whole_number
from momentbounds.moments.samples import is_sketch, load_sketch, source_name, with_sketch_columns
from momentbounds.moments.sketch import LARGEST_M, Content, MomentSketch
from momentbounds.moments.unit_map import (
    LARGEST_SEED,
    PilotCollector,
    SupportLike,
    UnitMap,
    column_supports,
    fingerprint,
    pilot_indices,
)
from momentbounds.tables.options import ReadKeywords, ReadOptions
from momentbounds.tables.source import Names, PartitionedSource, Source, is_dask, spelling
from momentbounds.tables.table import (
    NoCompleteRowsError,
    Table,
    choose_columns,
    no_complete_rows,
    open_source,
    open_tables,
)

_DEFAULT_M = 5
# The number of threads that add up rows. It sets the order of the additions, so taking it from
# the machine's cores would make the last digits differ between machines.
_LANES = 2
_BLOCKS_WAITING = 2 * _LANES
_NOT_ROWS = (str, os.PathLike, MomentSketch)
_MERGED_AT_ONCE = 8
_CONNECT_SECONDS = 5


@checked_options
def sketch(
    *sources: Any,
    m: int | None = None,
    support: SupportLike | None = None,
    like: MomentSketch | str | os.PathLike[str] | None = None,
    seed: int = 0,
    scheduler: Any = None,
    **reading: Unpack[ReadKeywords],
) -> MomentSketch:
    """Summarise any number of rows in a few kilobytes, or merge such summaries.

    Each column is mapped to [0, 1], and the sketch keeps its moments to order 2m, its extremes and
    the counts of values beyond the map. With `support`, `like` or a sketch among the sources, the
    map is known and the rows are read once. Otherwise a first pass chooses some rows at random,
    the pilot rows, and lays the map through their quantiles.

    The result is a new sketch of all the sources, which stay as they are. Memory does not grow
    with the number of rows. A table that would count twice, by itself or within a sketch, is
    refused.

    Args:
        *sources: Tables (paths, arrays or data frames), sketches, or paths of sketches. Dask's
            arrays and data frames are read by its workers.
        m: Half the highest moment order. By default 5, or that of a given sketch.
        support: One (low, high), or one per column, to be mapped linearly to [0, 1].
        like: A sketch or its path. Its map, columns and m are reused, so that the two sketches
            can be compared and merged. Its rows are not added.
        seed: Chooses the pilot rows.
        scheduler: The address or client of a Dask cluster, which then reads every table.
        **reading: How tables are read, such as `columns`. `fit` describes these options.

    >>> first = sketch([1, 2, 3], support=(0, 10))
    >>> sketch(first, sketch([4, 50], like=first)).above.tolist()
    [1]
    """
    options = ReadOptions(**reading)
    m = None if m is None else whole_number("m", m, 1, LARGEST_M)
    seed = whole_number("seed", seed, 0, LARGEST_SEED)
    _check_sources(sources)
    sketches, unread = [], {}
    for i, source in enumerate(sources):
        name = f"sample {i + 1}" if len(sources) > 1 else "the sample"
        if (loaded := load_sketch(source)) is None:
            unread[name] = source
        else:
            sketches.append((source_name(source, name), loaded))
    total = None
    if like is not None or sketches:
        total = (sketches[0][1] if like is None else _pattern(like)).empty()
        _check_agreement(total, m, support, options)
        for name, part in sketches:
            _merge(total, part, name)
    remote = scheduler is not None or any(map(is_dask, unread.values()))
    with _connected(scheduler):
        tables, rows = _open(unread, options, total, remote), None
        if total is None:
            total, rows = _new_sketch(tables, m or _DEFAULT_M, support, seed, remote)
        parts = _remote_sketches(total, tables) if remote else _sketches(total, tables, rows)
        with closing(parts):
            for source, table, part in zip(unread.values(), tables, parts, strict=True):
                part._origin = _file_identity(source) or part._origin
                part.left_out = dict(table.left_out)
                _merge(total, part, table.name)
    matches = [note for table in tables for note in table.notes]
    total.notes = (*matches, *options.unused(unread.values()))
    if support is not None or like is not None or sketches:
        total.notes += no_effect(sketch, "the map is given, so no pilot rows are chosen", seed=seed)
    if not tables:
        total.notes += no_effect(sketch, "no rows are read", scheduler=scheduler)
    for note in matches:
        warnings.warn(note, stacklevel=3)  # past this function and `checked_options`
    return total


def _check_sources(sources: Sequence[object]) -> None:
    if not sources:
        raise InputError("there is nothing to sketch; give at least one table or sketch")
    seen = set()
    for source in sources:
        if isinstance(source, list | tuple) and source and isinstance(source[0], _NOT_ROWS):
            raise InputError("give each path or sketch as its own argument, as in sketch(*paths)")
        if (identity := _file_identity(source) or id(source)) in seen:
            name = source_name(source, "a sketch" if is_sketch(source) else "a table")
            raise InputError(f"{name} is given twice, so its rows would count twice; give it once")
        seen.add(identity)


def _file_identity(source: object) -> str | None:
    """The same for every path to a file, until the file is written again."""
    if not isinstance(source, str | os.PathLike) or not os.path.exists(source):
        return None
    status = os.stat(source)
    return f"{status.st_dev} {status.st_ino or os.path.realpath(source)} {status.st_mtime_ns}"


def _merge(total: MomentSketch, part: MomentSketch, name: str) -> None:
    try:
        total.merge(part)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _pattern(like: object) -> MomentSketch:
    if isinstance(like, str | os.PathLike):
        return MomentSketch.load(like)
    if not isinstance(like, MomentSketch):
        raise InputError("`like=` must be a sketch or the path of one")
    return like


def _check_agreement(
    pattern: MomentSketch, m: int | None, support: SupportLike | None, options: ReadOptions
) -> None:
    if support is not None:
        raise InputError("the given sketch brings its own map; omit `support=`")
    if m not in (None, pattern.m):
        raise InputError(f"the given sketch has m = {pattern.m}, not {m}; omit `m=`")
    known = Names(pattern.columns)
    named = {spelling(known, name) for name in options.column_names or ()}
    if named and named != set(pattern.columns):
        raise InputError("the given sketch brings its own columns; omit `columns=`")


def _open(
    sources: Mapping[str, Any], options: ReadOptions, like: MomentSketch | None, remote: bool
) -> list[Table]:
    """Tables with a sketch's columns, or else the first's. If `remote`, only workers read them."""
    if like is None and not remote:
        tables = open_tables(list(sources.values()), options, names=list(sources))
        return [table.for_moments() for table in tables]
    tables, read = [], partial(open_source, options=options)
    for name, source in sources.items():
        if remote and isinstance(source, str | os.PathLike):  # Workers have their own folders.
            source = name = os.path.abspath(os.path.expanduser(source))
        opened = PartitionedSource(source, name, read) if remote else read(source, name)
        if like is None:
            tables.append(choose_columns(opened, options, tables[0].pattern if tables else None))
        else:
            tables.append(with_sketch_columns(opened, like.columns, options))
    return tables


def _new_sketch(
    tables: Sequence[Table], m: int, support: SupportLike | None, seed: int, remote: bool
) -> tuple[MomentSketch, int | None]:
    """A sketch without rows, and the number of rows to come if a pilot pass counted them."""
    columns = tables[0].columns
    if support is not None:
        unit_map = UnitMap.linear(column_supports(support, len(columns)))
        return MomentSketch(columns, unit_map, m=m), None
    pilot, rows = (_remote_pilot(tables, seed), None) if remote else _pilot(tables, seed)
    unit_map = UnitMap.from_quantiles(pilot)
    return MomentSketch(columns, unit_map, m=m, seed=seed, fingerprint=fingerprint(pilot)), rows


def _pilot(tables: Sequence[Table], seed: int) -> tuple[Floats, int]:
    collector, rows = PilotCollector(seed), 0
    with progress_bar("Choosing pilot rows", unit="rows") as advance:
        for table in tables:
            for block in table.blocks():
                collector.update(block)
                rows += len(block)
                advance(len(block))
    return collector.rows(), rows


def _sketches(
    pattern: MomentSketch, tables: Sequence[Table], rows: int | None
) -> Generator[MomentSketch, None, None]:
    with progress_bar("Sketching", rows, "rows") as advance:
        for table in tables:
            part = pattern.empty()
            add_blocks(part, _marking_parts(table, table.scan(), part), advance)
            yield part


def _marking_parts(
    table: Table, blocks: Iterator[tuple[Floats, int]], total: MomentSketch
) -> Iterator[tuple[Floats, int]]:
    """The same blocks. `total` gains a mark for each file of a folder, which may come again."""
    first: dict[tuple[str, Path], Path] = {}
    for path, rows in table.source.files:
        content = Content()
        while rows > 0 and (found := next(blocks, None)):
            rows, content = rows - len(found[0]) - found[1], content + Content.of(found[0])
            yield found
        if content.rows:
            total._marks.add(mark := content.mark(str(_file_identity(path))))
            # Parts may well be equal in the columns in use, so the others must agree too.
            other = first.setdefault((mark, path.parent), path)
            if other != path and filecmp.cmp(other, path, shallow=False):
                raise InputError(f"{path} copies {other.name} and would count twice; remove it")
    yield from blocks


def add_blocks(
    total: MomentSketch,
    blocks: Iterable[tuple[Floats, int]],
    advance: Callable[[int], None],
) -> None:
    """Add blocks of rows to `total`. Each comes with the number of rows that were dropped from it.

    Other threads read a block after it is yielded, so the caller must not reuse its memory.
    """
    parts = [total.empty() for _ in range(_LANES)]
    waiting: deque[Future[Content]] = deque()
    content = Content()
    with ExitStack() as stack:
        lanes = [(stack.enter_context(ThreadPoolExecutor(1)), part) for part in parts]
        for (block, dropped), (thread, part) in zip(blocks, cycle(lanes)):
            waiting.append(thread.submit(part._add_rows, block, dropped))
            if len(waiting) >= _BLOCKS_WAITING:
                content += waiting.popleft().result()
            advance(len(block))
    total._content += sum((update.result() for update in waiting), content)
    for part in parts:
        total._add_moments(part)


def _remote_pilot(tables: Sequence[Table], seed: int) -> Floats:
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


def _remote_sketches(
    pattern: MomentSketch, tables: Sequence[Table]
) -> Generator[MomentSketch, None, None]:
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


def _scan(partition: Table) -> Iterator[tuple[Floats, int]]:
    """Unlike a whole table, one partition may lose all its rows to missing values."""
    with suppress(NoCompleteRowsError):
        yield from partition.scan()


def _count(table: Table) -> int:
    return sum(len(block) for block, _ in _scan(table))


def _pick(indices: NDArray[np.int64], table: Table) -> Floats:
    picked, start = [], 0
    for block, _ in _scan(table):
        first, last = indices.searchsorted([start, start + len(block)])
        picked.append(block[indices[first:last] - start])
        start += len(block)
    return np.concatenate(picked)


def _sketched(pattern: MomentSketch, table: Table) -> MomentSketch:
    part = pattern.empty()
    for block, dropped in _marking_parts(table, _scan(table), part):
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
        total._marks |= part._marks
    return total


@contextmanager
def _connected(scheduler: Any) -> Iterator[None]:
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
    lost = distributed.KilledWorker, distributed.CancelledError, distributed.comm.CommClosedError
    given = isinstance(scheduler, distributed.Client)
    with nullcontext(scheduler) if given else closing(_client(scheduler)) as client:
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
