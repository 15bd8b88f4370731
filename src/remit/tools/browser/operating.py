"""What a visit and a generated test must do alike."""

import base64
import re

NOT_FOUND = re.compile(r"^\W*((error )?404\W*)?(404|((page|file) )?not found)\W*$", re.I)
FIRST_OPTION = "e => [...e.options].find(o => o.value && !o.disabled)?.index ?? 0"
TICK = "(e, on) => { const box = e.closest('label')?.control ?? e; if (box.checked !== on) box.click() }"
"""A styled checkbox has no size, or lies under its label, and Playwright will not click it."""
_PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


def content_of(name: str) -> tuple[str, bytes]:
    """The type and content of the small file that is uploaded under this name."""
    return ("image/png", base64.b64decode(_PNG)) if name.endswith(".png") else ("text/csv", b"a,b\n1,2\n")
