"""Runs the webhook as a child process, so that planning cannot delay an admission, and restarts it if it fails."""

import logging
import socket
import subprocess
import sys
import threading
from contextlib import suppress

from verticalsizer.controller.admission_feed import AdmissionFeed
from verticalsizer.telemetry.metrics import ADMISSIONS
from verticalsizer.webhook.messages import HEARTBEAT_PERIOD, Answered, Listening, Settings, encode, receive_all

log = logging.getLogger(__name__)
_RESTART_PAUSE, _LONGEST_START, _STOP_GRACE = 1, 20, 2  # Seconds.
_LONGEST_SILENCE = 4 * HEARTBEAT_PERIOD  # After this, the child counts as hung.


class AdmissionProcess:
    """The two processes share one socket. The child exits when that closes, so it never outlives its parent."""

    def __init__(self, settings: Settings, feed: AdmissionFeed) -> None:
        self._settings, self._feed = settings, feed
        self._stopped, self._is_listening = threading.Event(), threading.Event()
        self._supervisor = threading.Thread(target=self._keep_running, daemon=True)
        self._channel: socket.socket | None = None

    def start(self) -> None:
        self._supervisor.start()

    def wait_until_listening(self) -> None:
        """Wait only for so long, since pods must be resized and rescued even if the webhook cannot start."""
        self._is_listening.wait(_LONGEST_START)

    def stop(self) -> None:
        self._stopped.set()
        if self._channel:
            with suppress(OSError):
                self._channel.shutdown(socket.SHUT_WR)
        self._supervisor.join(_STOP_GRACE)

    def _keep_running(self) -> None:
        while not self._stopped.is_set():
            try:
                ending = f"exited with {self._run_child()}"
            except OSError as error:
                ending = f"could not be started ({error})"
            if not self._stopped.wait(_RESTART_PAUSE):
                log.warning("the webhook's process %s. Starting it again", ending)

    def _run_child(self) -> int:
        """Start the child, serve it until it ends, and return its exit code."""
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                command = [sys.executable, "-P", "-m", "verticalsizer.webhook", str(theirs.fileno())]
                child = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()])
            ours.settimeout(_LONGEST_SILENCE)
            self._channel, has_ended = ours, threading.Event()
            sender = threading.Thread(target=self._send, args=(ours, has_ended), daemon=True)
            sender.start()
            try:
                self._receive(ours)
            except OSError:  # It has died, or has been silent for too long.
                child.kill()
            has_ended.set()
            self._feed.wake()
            sender.join()
        return child.wait()

    def _receive(self, channel: socket.socket) -> None:
        for message in receive_all(channel):
            if isinstance(message, Answered):
                ADMISSIONS.labels(message.result).observe(message.seconds)
            elif isinstance(message, Listening):
                self._is_listening.set()

    def _send(self, channel: socket.socket, has_ended: threading.Event) -> None:
        """If the feed fails, the child's view would go stale. Closing the channel has it start afresh instead."""
        try:
            channel.sendall(encode(self._settings))
            for message in self._feed.messages(has_ended):
                channel.sendall(encode(message))
        except OSError:
            pass  # The child has ended, which the supervisor reports.
        except Exception:
            log.exception("could not update the webhook's process")
        finally:
            with suppress(OSError):
                channel.shutdown(socket.SHUT_WR)
