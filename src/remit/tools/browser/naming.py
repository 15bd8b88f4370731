"""Which control a model means, and whether that is still the one which its label now leads to."""

import re

from remit.core.errors import did_you_mean
from remit.core.screens import Control, Screen, label
from remit.core.tool import ToolError


def find(wanted: str, seen: Screen, now: Screen) -> Control:
    """The control on the page as it is `now`. `seen` is the page as the model had it when it chose."""
    meant, found = _named(wanted, seen), _named(wanted, now)
    if meant and (not found or _setting(meant, seen) != _setting(found, now)):
        message = f"The page has changed since you saw {meant}, so nothing was done. Read it again."
        raise ToolError(message, code="stale")
    if not found:
        hint = did_you_mean(wanted, list(map(str, now.controls)))
        raise ToolError(f"The page has no control {wanted}{hint}", code="not_found")
    return found


def _named(wanted: str, screen: Screen) -> Control | None:
    """By its label, or by its name alone if that is unique."""
    by_label, wanted = {str(control): control for control in screen.controls}, wanted.strip()
    named = [control for control in screen.controls if control.name == wanted.strip("\"'")]
    only = named[0] if len(named) == 1 else None
    return by_label.get(wanted) or by_label.get(wanted.replace("'", '"')) or only


def _setting(control: Control, screen: Screen) -> tuple[object, ...]:
    """What tells it from its likes. Not the whole page, or one with a clock could never be used."""
    page = screen.url, screen.headline.partition(" · ")[0], control.leads_to
    if sum((other.role, other.name) == (control.role, control.name) for other in screen.controls) == 1:
        return page
    # One "Delete" of many is known only by its row: the lines that are nearer to it than its next twin is.
    lines, plain = screen.text.splitlines(), re.escape(label(control.role, control.name, 0))
    twins = [n for n, line in enumerate(lines) if re.match(rf" *(clickable )?{plain}", line)]
    if len(twins) < max(2, control.nth + 1):  # The text was cut before it.
        return *page, screen.text
    own = twins.pop(control.nth)
    reach = min(abs(own - twin) for twin in twins)
    return *page, lines[max(0, own - reach + 1) : own + reach]
