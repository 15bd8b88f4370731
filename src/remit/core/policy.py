"""Which calls run unasked, which wait for a person, and which never run."""

from collections.abc import Collection, Mapping
from copy import copy
from fnmatch import fnmatchcase
from typing import Literal, get_args

from remit.core.errors import UsageError, did_you_mean
from remit.core.tool import READ_ON, Effect, ToolSpec

Rule = Literal["allow", "guarded", "ask", "deny"]
_BY_STRICTNESS: tuple[Rule, ...] = get_args(Rule)


class Policy:
    """Rules by tool name, glob or effect.

    A rule for the tool's own name wins. Otherwise the strictest of the matching globs and the effect's rule
    applies, then the rule for `*`, and then the default: reads are allowed, and all else asks.
    """

    def __init__(self, rules: Mapping[str, Rule], tools: Collection[str]) -> None:
        self._ceiling: Policy | None = None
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

    def under(self, ceiling: "Policy") -> "Policy":
        """This policy, but never more lenient than that one."""
        limited = copy(self)
        limited._ceiling = ceiling
        return limited

    def rule_for(self, tool: ToolSpec) -> Rule:
        if tool.name == READ_ON:
            return "allow"
        own = self._own_rule(tool)
        return max(own, self._ceiling.rule_for(tool), key=_BY_STRICTNESS.index) if self._ceiling else own

    def _own_rule(self, tool: ToolSpec) -> Rule:
        # A tool that happens to be called "read" must not inherit the rule meant for all reads.
        if tool.name in self._rules and tool.name not in get_args(Effect):
            return self._rules[tool.name]
        # Handing work to another agent does nothing by itself: each of that agent's calls is judged.
        effect = "read" if tool.delegates else tool.effect
        keys = [effect, *(glob for glob in self._globs if fnmatchcase(tool.name, glob))]
        if matching := [self._rules[key] for key in keys if key in self._rules]:
            return max(matching, key=_BY_STRICTNESS.index)
        return self._rules.get("*", "allow" if effect == "read" else "ask")


def _is_glob(key: str) -> bool:
    return any(character in key for character in "*?[")
