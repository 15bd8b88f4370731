"""Logs hold ids, codes and durations. Content, which includes an exception's message, is opt-in."""

import logging
import os
import traceback
from collections.abc import Iterable

from remit.core.events import CallFinished, Event, StepFinished, encode
from remit.core.secrets import Secrets
from remit.core.state import State
from remit.core.values import shorten, whole_characters

logger = logging.getLogger("remit")


def _with_content() -> bool:
    return os.environ.get("REMIT_LOG_CONTENT", "") not in ("", "0")


def log_event(task_id: str, event: Event) -> None:
    if logger.isEnabledFor(logging.INFO):
        logger.info("task %s %s", task_id, encode(event if _with_content() else event.purged()))


def log_durations(state: State, events: Iterable[Event]) -> None:
    for event in events if logger.isEnabledFor(logging.INFO) else ():
        if isinstance(event, StepFinished):
            step = state.steps[event.position]
            what, seconds = f"step {step.number}", event.at - step.began
        elif isinstance(event, CallFinished) and event.attempt:
            attempts = state.calls[event.call].attempts  # Fewer, if a late result made this attempt needless.
            what, seconds = f"call {event.call}", event.at - attempts[: event.attempt][-1].started
        else:
            continue
        logger.info("task %s %s took %.3f s", state.created.id, what, seconds)


def log_exception(what: str, error: BaseException, secrets: Secrets | None = None) -> None:
    if _with_content():
        text = "".join(traceback.format_exception(error))
        logger.error("%s raised\n%s", what, secrets.redact(text) if secrets else text)
        return
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    where = " < ".join(f"{frame.filename}:{frame.lineno}" for frame in reversed(frames))
    logger.error(
        "%s raised %s at %s (REMIT_LOG_CONTENT=1 logs the message)", what, type(error).__name__, where
    )


def describe(error: BaseException, secrets: Secrets) -> str:
    """For a task's `detail`, which is content. Not for a log, and not for the model."""
    message = shorten(secrets.redact(whole_characters(str(error))), 2000)
    return f"{type(error).__name__}: {message}".rstrip(":. ") + "."
