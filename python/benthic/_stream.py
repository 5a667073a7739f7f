"""Following a job: its events, and the calls that it wants run."""

import contextlib
import threading
from collections.abc import Callable, Mapping
from typing import Any, Self

from . import _native
from ._content import has_image, parts_of
from ._errors import Error, log_notices
from ._events import Event, EventType, Result, event_from, result_from
from ._tools import Tool

# Python handles a signal only between waits.
_POLL_MILLISECONDS = 50


class _Calls:
    """Runs each call on a daemon thread, so that one which never returns does not keep the interpreter from ending."""

    def __init__(self, job: _native.Job, tools: Mapping[str, Tool]) -> None:
        self._job: _native.Job | None = job
        self._tools = tools
        self._stops: dict[int, threading.Event] = {}

    def start(self, ticket: int, name: str, arguments: str) -> None:
        self._stops[ticket] = threading.Event()
        threading.Thread(target=self._run, args=(ticket, name, arguments), name=f"tool {name}", daemon=True).start()

    def stop(self, ticket: int) -> None:
        self._stops[ticket].set()

    def close(self) -> None:
        self._job = None
        for stop in self._stops.values():
            stop.set()

    def _run(self, ticket: int, name: str, arguments: str) -> None:
        try:
            result = self._tools[name].function(arguments, self._stops[ticket])
            parts = parts_of(result if has_image(result) else str(result), errors="replace")
        except BaseException as error:
            if job := self._job:
                job.answer_with_error(ticket, f"{type(error).__name__}: {error}".encode(errors="replace"))
        else:
            if job := self._job:
                job.answer(ticket, parts)


class Stream:
    """The events of work that is under way, ending with a `DoneEvent`. One thread at a time may iterate.

    Leaving a `with` block, dropping the stream, or an exception while it waits (such as Ctrl-C) cancels the work.
    """

    def __init__(self, job: _native.Job, tools: Mapping[str, Tool] | None = None) -> None:
        self._job: _native.Job | None = job
        self._calls = _Calls(job, tools or {})
        self._ending: dict[str, Any] | Error | None = None
        # Asking for an event frees the one before, which another thread might still be reading.
        self._asking = threading.RLock()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        try:
            while job := self._job:
                raw = self._poll(job)
                if raw is None:
                    continue
                if raw["type"] == EventType.RUN_TOOL:
                    self._calls.start(raw["ticket"], *raw["call"][1:])
                elif raw["type"] == EventType.STOP_TOOL:
                    self._calls.stop(raw["ticket"])
                elif event := event_from(raw):
                    return event
        except BaseException:
            self.close()
            raise
        raise StopIteration

    def result(self, listener: Callable[[Event], object] | None = None) -> Result:
        """Waits for the end, and gives the remaining events to the listener."""
        return result_from(self._raw_result(listener))

    def cancel(self) -> None:
        """Asks the work to end, from any thread. Its last events still come."""
        if job := self._job:
            job.cancel()

    def close(self) -> None:
        """Cancels the work, drops its remaining events, and waits for the model's current step."""
        self.cancel()
        self._calls.close()
        with contextlib.suppress(Error):
            while job := self._job:
                self._poll(job)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        # The job cancels itself once the calls have let go of it.
        self._calls.close()

    def _raw_result(self, listener: Callable[[Event], object] | None) -> dict[str, Any]:
        with self:
            for event in self:
                if listener:
                    listener(event)
        if isinstance(self._ending, Error):
            raise self._ending
        assert self._ending is not None
        return self._ending

    def _poll(self, job: _native.Job) -> dict[str, Any] | None:
        try:
            with self._asking:
                raw = job.next(_POLL_MILLISECONDS)
        except Error as error:
            self._end(error)
            raise
        finally:
            log_notices()
        if raw and raw["type"] == EventType.DONE:
            self._end(raw["result"])
        return raw

    def _end(self, ending: dict[str, Any] | Error) -> None:
        self._ending = ending
        self._job = None
        self._calls.close()


def raw_result(job: _native.Job) -> dict[str, Any]:
    """With the logits or the state, which a `Result` leaves out."""
    return Stream(job)._raw_result(None)
