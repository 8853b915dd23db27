"""One running goodput, whose output is read by threads so that it never waits for the caller."""

import os
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress
from typing import IO, TypeVar

from ._failure import CrashedError
from ._program import program

T = TypeVar("T")

MAX_UNREAD_LINES = 10_000
KILL_AFTER_CANCEL_SECONDS = 10
KILL_AFTER_DEADLINE_SECONDS = 2


def _pending() -> Future[T]:
    future: Future[T] = Future()
    # Or a cancelled asyncio task would cancel it for all who wait.
    future.set_running_or_notify_cancel()
    return future


class Process:
    def __init__(
        self, words: list[str], variables: dict[str, str], deadline: float | None, by_line: bool
    ) -> None:
        self._owner = os.getpid()
        if deadline is not None and not 0 < deadline < threading.TIMEOUT_MAX:
            raise ValueError("deadline must be a number of seconds above 0")
        try:
            self._child = subprocess.Popen(
                [program(), *words],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={**os.environ, **variables, "GOODPUT_STOP_ON_INPUT": "1"},
                # Without a terminal it cannot prompt, and Ctrl-C reaches only the caller.
                start_new_session=True,
            )
        except OSError as error:
            raise CrashedError(f"cannot run {program()}: {error.strerror}") from error
        self.pid = self._child.pid
        self.first: Future[bytes] = _pending()
        self.last = b""
        self.messages: deque[bytes] = deque(maxlen=20)
        self.exit_code: Future[int] = _pending()
        self.is_cancelled = self.is_late = self.was_killed = False
        self._lock = threading.Lock()
        self._unread: deque[bytes] = deque(maxlen=MAX_UNREAD_LINES)
        self._changed: Future[None] | None = _pending()
        threading.Thread(target=self._read, args=[by_line], daemon=True).start()
        if deadline is not None:
            self._after(deadline, self._expire)

    def check_owner(self) -> None:
        """A fork of the caller lacks the threads, and would wait for ever."""
        if os.getpid() != self._owner:
            raise RuntimeError("only the process that started goodput can follow or stop it")

    def take(self) -> bytes | Future[None] | None:
        """The next line; else what to wait for; else None, once it has ended."""
        self.check_owner()
        with self._lock:
            return self._unread.popleft() if self._unread else self._changed

    def cancel(self, kill_after: float = KILL_AFTER_CANCEL_SECONDS) -> None:
        self.check_owner()
        with self._lock:
            if self._changed is None or self._child.stdin is None:
                return
            self.is_cancelled = True
            # A byte, because a fork of the caller may hold the pipe open.
            with suppress(OSError):
                os.write(self._child.stdin.fileno(), b"\n")
        self._after(kill_after, self._kill)

    def _after(self, seconds: float, action: Callable[[], None]) -> None:
        timer = threading.Timer(seconds, action)
        timer.daemon = True
        self.exit_code.add_done_callback(lambda _: timer.cancel())
        timer.start()

    def _expire(self) -> None:
        self.is_late = True
        self.cancel(KILL_AFTER_DEADLINE_SECONDS)

    def _kill(self) -> None:
        self.was_killed = True
        with suppress(OSError):
            if sys.platform == "win32":
                self._child.kill()
            elif self._child.returncode is None:
                os.killpg(self.pid, signal.SIGKILL)

    def _read_messages(self, stream: IO[bytes]) -> None:
        with stream:
            for line in stream:
                self.messages.append(line)

    def _read(self, by_line: bool) -> None:
        stdin, stdout, stderr = self._child.stdin, self._child.stdout, self._child.stderr
        assert stdin
        assert stdout
        assert stderr
        messages = threading.Thread(target=self._read_messages, args=[stderr], daemon=True)
        messages.start()
        with stdout:
            lines: Iterable[bytes] = stdout if by_line else [stdout.read()]
            for line in lines:
                # One without its end was cut off by a crash.
                if line.endswith(b"\n"):
                    self._add(line)
        exit_code = self._child.wait()
        messages.join(1)
        with self._lock:
            changed, self._changed = self._changed, None
            stdin.close()
        self.exit_code.set_result(exit_code)
        if not self.first.done():
            self.first.set_result(b"")
        assert changed
        changed.set_result(None)

    def _add(self, line: bytes) -> None:
        self.last = line
        with self._lock:
            self._unread.append(line)
            changed, self._changed = self._changed, _pending()
        if not self.first.done():
            self.first.set_result(line)
        assert changed
        changed.set_result(None)
