"""The connection to a Dask cluster, and its failures as clear errors."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

from momentbounds.core.errors import InputError

_CONNECT_SECONDS = 5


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
