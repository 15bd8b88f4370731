"""A finding as a Playwright test. What came from the page goes in only as a Python literal."""

import os
import re
from importlib.resources import files
from pathlib import Path
from string import Template
from urllib.parse import urlsplit

from remit.core.screens import UNIQUE, Fault, Step
from remit.explorer.confirming import Proof
from remit.explorer.filling import FILLER, PASSWORD
from remit.explorer.sightings import symptom_of
from remit.tools.browser.chromium import NAMES, QUIET, content_of, origin_of

PASSWORD_VARIABLE = "REMIT_EXPLORE_PASSWORD"
_IS_FROZEN = """        try:
            tab().wait_for_function("true")
        except TooSlow:
            seen.append(("hang", FOUND))"""
_DRAWS_NOT_FOUND = """        lost = re.compile(r"\\b404\\b|not found", re.I)
        if tab().get_by_role("heading", name=lost).count():
            seen.append(("broken_link", FOUND))"""


def script_for(id: str, proof: Proof, url: str, patience: float, login: str | os.PathLike[str] | None) -> str:
    fault = proof.fault
    more = _further_check(fault)
    symptom = "" if more else f"^{symptom_of(fault)}$" if fault.request else symptom_of(fault)
    lines = []
    for action in proof.actions:
        lines += [
            f"{'page' if place else '(page := tab())'}{_code(step)}"
            for place, step in enumerate(action.steps)
        ]
    template = Template(files("remit.explorer.reports").joinpath("test.py.txt").read_text("utf-8"))
    return template.substitute(
        id=id,
        found=repr(f"{fault.detail} (on {urlsplit(fault.url).path})"),
        kind=repr(fault.kind),
        symptom=repr(symptom),
        origin=repr(origin_of(url)),
        login=repr(login and str(Path(login).expanduser().absolute())),
        patience=f"{patience:g}",
        programs=repr(NAMES),
        flags=repr(list(QUIET)),
        steps="\n".join(
            f"    {line}".replace("(page := tab())", "page = tab()\n    page", 1) for line in lines
        ),
        more=more,
    ).replace("\n\n        browser.close()", "\n        browser.close()")


def _further_check(fault: Fault) -> str:
    """For the faults that no event announces."""
    if fault.kind == "hang" and not fault.request:
        return _IS_FROZEN
    return _DRAWS_NOT_FOUND if fault.kind == "broken_link" and "by its heading" in fault.detail else ""


def _code(step: Step) -> str:
    if step.verb == "open":
        return f'.goto(BASE_URL + {_text(step.leads_to or "/")}, wait_until="commit")'
    if step.verb == "back":
        return ".go_back()"
    if step.role == "text":
        control = f".get_by_text({_text(step.name)}, exact=True).filter(visible=True)"
    else:
        name = f"{_text(step.name)}, exact=True" if step.name else 're.compile("^$")'
        control = f".get_by_role({step.role!r}, name={name})"
    value = step.value or ""
    kind, content = content_of(value)
    call = {
        "click": "click(no_wait_after=True)",
        "enter": 'press("Enter", no_wait_after=True)',
        "type": f"fill({_text(value)})",
        "select": "select_option(index=1)" if step.value is None else f"select_option(label={_text(value)})",
        "upload": f"set_input_files({ {'name': value, 'mimeType': kind, 'buffer': content}!r})",
    }.get(step.verb, f"{step.verb}(force=True)")
    return f"{control}.{f'nth({step.nth})' if step.nth else 'first'}.{call}"


def _text(text: str) -> str:
    """An expression for it."""
    names = {UNIQUE: "UNIQUE", PASSWORD: "PASSWORD"}
    parts = re.split(f"({re.escape(UNIQUE)}|{re.escape(PASSWORD)}|(?:{FILLER}){{5,}})", text)
    written = [
        names.get(part) or f"{FILLER!r} * {len(part) // len(FILLER)}" if place % 2 else repr(part)
        for place, part in enumerate(parts)
        if part
    ]
    return " + ".join(written) or "''"
