"""Which calls run unasked, which wait for a person, and which never run."""

from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from typing import Literal, get_args

from remit.core.errors import UsageError, did_you_mean
from remit.core.tool import Effect, ToolSpec

Rule = Literal["allow", "guarded", "ask", "deny"]
_BY_STRICTNESS: tuple[Rule, ...] = get_args(Rule)


class Policy:
    """Rules by tool name, glob or effect.

    A rule for the tool's own name wins. Otherwise the strictest of the matching globs and the effect's rule
    applies, then the rule for `*`, and then the default: reads are allowed, and all else asks.
    """

    def __init__(self, rules: Mapping[str, Rule], tools: Collection[str]) -> None:
        known = [*tools, *get_args(Effect)]
        for key, rule in rules.items():
            if rule not in _BY_STRICTNESS:
                raise UsageError(
                    f'policy: unknown rule "{rule}" for "{key}"{did_you_mean(str(rule), _BY_STRICTNESS)}'
                )
            if key not in known and not _is_glob(key):
                raise UsageError(f'policy: "{key}" is neither a tool nor an effect{did_you_mean(key, known)}')
        self._rules = dict(rules)
        self._globs = [key for key in rules if _is_glob(key) and key != "*"]

    def rule_for(self, tool: ToolSpec) -> Rule:
        # A tool that happens to be called "read" must not inherit the rule meant for all reads.
        if tool.name in self._rules and tool.name not in get_args(Effect):
            return self._rules[tool.name]
        keys = [tool.effect, *(glob for glob in self._globs if fnmatchcase(tool.name, glob))]
        if matching := [self._rules[key] for key in keys if key in self._rules]:
            return max(matching, key=_BY_STRICTNESS.index)
        return self._rules.get("*", "allow" if tool.effect == "read" else "ask")


def _is_glob(key: str) -> bool:
    return any(character in key for character in "*?[")
