"""A client for the host's HTTP routes for workers."""

import http.client
import json
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from .bootstrap import Bootstrap
from .builder import Message

Event = dict[str, Any]

_PAGE_SIZE = 200
_MAX_WAIT_MS = 60_000
_FINAL_EVENTS = ("run.completed", "run.failed", "run.cancelled")


class ControlPlaneError(Exception):
    """A failed request, with the host's error code. If there was no reply, `status` is 0 and `code` is UNREACHABLE."""

    def __init__(self, status: int, code: str, message: str, metadata: dict[str, Any] | None = None) -> None:
        super().__init__(f"{code}: {message}")
        self.status = status
        self.code = code
        self.message = message
        self.metadata = metadata or {}

    @property
    def too_late(self) -> bool:
        """Whether the message was refused because the run is over, or has moved on to voting."""
        return "late" in self.metadata


@dataclass(frozen=True)
class Said:
    """A message that the session has accepted. The payload's keys are in camelCase."""

    sender: str
    message_type: str
    message_id: str
    payload: dict[str, Any]

    @property
    def proposal_id(self) -> str:
        return str(self.payload.get("proposalId", ""))


class ControlPlaneClient:
    """Reads a run's events and sends messages to the run.

    Connection errors, timeouts and 5xx responses are retried for `retry_ms`. Any failure raises ControlPlaneError.
    """

    def __init__(self, ctx: Bootstrap, *, retry_ms: int = 30_000) -> None:
        self._ctx = ctx
        self._retry_ms = retry_ms
        self._url = urlsplit(f"{ctx.runtime.base_url.rstrip('/')}/runs/{ctx.run_id}")

    def get_run(self) -> dict[str, Any]:
        """Return the run's record, with its `status`."""
        record: dict[str, Any] = self._request("")
        return record

    def get_events(self, after_seq: int = 0, *, limit: int = _PAGE_SIZE, wait_ms: int = 0) -> list[Event]:
        """Return the events after `after_seq`. If there are none and the run has not ended, wait for up to `wait_ms`."""
        events: list[Event] = self._request(f"/events?afterSeq={after_seq}&limit={limit}&waitMs={wait_ms}", wait_ms=wait_ms)
        return events

    def send_message(self, message: Message) -> dict[str, Any]:
        """Send a message, and return `messageId` and `ack`. Safe retries need a message id, which the builder sets."""
        if not message.get("messageId"):
            raise ValueError("the message has no messageId; make it with MacpMessageBuilder")
        reply: dict[str, Any] = self._request("/messages", json.dumps(message, allow_nan=False).encode())
        return reply

    def send_unless_late(self, message: Message) -> bool:
        """Like send_message, but returns False if the run is over or has moved on to voting."""
        try:
            self.send_message(message)
        except ControlPlaneError as error:
            if not error.too_late:
                raise
            return False
        return True

    def history(self, *message_types: str) -> list[Said]:
        """Return the messages so far that have one of the given types, or any type if none is given."""
        return list(self.messages(*message_types, timeout_ms=0))

    def messages(self, *message_types: str, timeout_ms: float = math.inf) -> Iterator[Said]:
        """Yield the history, and then each new message. Stop when the run ends, or after `timeout_ms`."""
        for events in self._batches(timeout_ms):
            yield from _said_in(events, message_types)

    def proposals(self) -> Iterator[Said]:
        """Yield each Proposal that has no Evaluation or Objection from this participant, until voting begins or the run ends.

        The answers are read from the run's log, so a worker that is launched again does not repeat itself.
        """
        for events in self._batches(math.inf):
            said = _said_in(events, ("Proposal", "Evaluation", "Objection", "Vote"))
            if _run_ended(events) or any(s.message_type == "Vote" for s in said):
                return
            answered = {s.proposal_id for s in said if s.message_type != "Proposal" and s.sender == self._ctx.participant_id}
            yield from (s for s in said if s.message_type == "Proposal" and s.proposal_id not in answered)

    def _batches(self, timeout_ms: float) -> Iterator[list[Event]]:
        """Yield batches of events. Each reaches the end of the log, so a message comes with the answers that it already has."""
        deadline = time.monotonic() + timeout_ms / 1000
        after = 0
        while True:
            remaining_ms = (deadline - time.monotonic()) * 1000
            wait_ms = math.ceil(max(0, min(remaining_ms, _MAX_WAIT_MS)))
            page = self.get_events(after, wait_ms=wait_ms)
            events = page
            while len(page) == _PAGE_SIZE:
                page = self.get_events(page[-1]["seq"])
                events = events + page
            if events:
                after = events[-1]["seq"]
            yield events
            if _run_ended(events) or wait_ms == 0:
                return

    def _request(self, path: str, body: bytes | None = None, wait_ms: int = 0) -> Any:
        deadline = math.inf  # set at the first failure
        pause = 0.05
        while True:
            try:
                return self._attempt(path, body, wait_ms)
            except ControlPlaneError as error:
                deadline = min(deadline, time.monotonic() + self._retry_ms / 1000)
                if 0 < error.status < 500 or time.monotonic() >= deadline:
                    raise
            time.sleep(pause)
            pause = min(pause * 2, 2)

    def _attempt(self, path: str, body: bytes | None, wait_ms: int) -> Any:
        # Unlike urllib, http.client follows no redirect and uses no proxy, so the key goes only to the host.
        runtime = self._ctx.runtime
        url = self._url
        connect = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        headers = {"Authorization": f"Bearer {runtime.api_key}", "Content-Type": "application/json"}
        with closing(connect(url.netloc, timeout=(runtime.timeout_ms + wait_ms) / 1000)) as connection:
            try:
                connection.request("POST" if body else "GET", url.path + path, body, headers)
                response = connection.getresponse()
                reply = response.read()
            except (OSError, http.client.HTTPException) as error:
                raise ControlPlaneError(0, "UNREACHABLE", f"no reply from {runtime.base_url}: {error}") from error
        if response.status >= 300:
            raise _refusal(response.status, reply)
        return json.loads(reply)


def _refusal(status: int, reply: bytes) -> ControlPlaneError:
    try:
        problem = json.loads(reply)
        return ControlPlaneError(status, problem["errorCode"], problem["message"], problem.get("metadata"))
    except (ValueError, KeyError, TypeError):  # the reply came from a proxy in front of the host
        return ControlPlaneError(status, f"HTTP_{status}", reply[:200].decode(errors="replace").strip())


def _run_ended(events: list[Event]) -> bool:
    return any(event["type"] in _FINAL_EVENTS for event in events)


def _said_in(events: list[Event], message_types: Sequence[str]) -> list[Said]:
    said = []
    for data in (event["data"] for event in events if event["type"] == "message.received"):
        kind = data["messageType"]
        payload = data["payload"]
        if kind in message_types or not message_types:
            # A Contribute has no schema, so events show it in an envelope.
            said.append(Said(data["sender"], kind, data["messageId"], payload["json"] if kind == "Contribute" else payload))
    return said
