"""The webhook's process. `verticalsizer run` starts it, and passes the number of the socket that joins the two."""

import asyncio
import gc
import logging
import signal
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import suppress

from verticalsizer.client.api import Api, ApiError
from verticalsizer.telemetry.logs import configure_logs
from verticalsizer.webhook.cluster_view import ClusterView
from verticalsizer.webhook.messages import (
    HEARTBEAT_PERIOD,
    LENGTH,
    Heartbeat,
    Identity,
    Listening,
    Message,
    PodCreated,
    Settings,
    Synced,
    decode,
    encode,
)
from verticalsizer.webhook.pod_admission import PodAdmission
from verticalsizer.webhook.server import WebhookServer

log = logging.getLogger("verticalsizer.webhook")


async def _messages(reader: asyncio.StreamReader) -> AsyncIterator[Message]:
    with suppress(asyncio.IncompleteReadError, ConnectionError):  # The operator has stopped or died.
        while True:
            (length,) = LENGTH.unpack(await reader.readexactly(LENGTH.size))
            yield decode(await reader.readexactly(length))


async def _send_heartbeats(writer: asyncio.StreamWriter) -> None:
    while True:
        writer.write(encode(Heartbeat()))
        await asyncio.sleep(HEARTBEAT_PERIOD)


async def _serve(channel: socket.socket) -> None:
    reader, writer = await asyncio.open_unix_connection(sock=channel)
    messages = _messages(reader)
    if not isinstance(settings := await anext(messages, None), Settings):
        return
    configure_logs(settings.log_format)
    view = ClusterView()
    admission = PodAdmission(view, Api.connect())
    server = WebhookServer(admission, report=lambda answered: writer.write(encode(answered)))
    heartbeats = asyncio.create_task(_send_heartbeats(writer))
    try:
        async for message in messages:
            if isinstance(message, Identity):
                server.set_identity(message)
            elif isinstance(message, PodCreated):
                admission.note_created(message)
            elif isinstance(message, Synced):
                gc.freeze()  # A collection stalls every admission for as long as it takes to walk these objects.
                await server.listen(settings.host, settings.port)
                writer.write(encode(Listening()))
            else:
                view.apply(message)
    finally:
        heartbeats.cancel()
        await server.close()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches both processes, and the operator stops this one.
    try:
        asyncio.run(_serve(socket.socket(fileno=int(sys.argv[1]))))
    except (ApiError, OSError) as error:
        log.error("the webhook cannot start: %s", error)
        sys.exit(1)


if __name__ == "__main__":
    main()
