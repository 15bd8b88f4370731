"""The runtime's own tool, offered when a task has more tools than a model should be shown."""

from collections.abc import Callable

from remit.core.tool import FIND_TOOLS, Tool, ToolSpec
from remit.core.values import Json
from remit.tools.function import tool

MAX_SHOWN = 20
FIRST_OFFER = 10
_FOUND = 5


def tool_finder(rank: Callable[[str, int], list[ToolSpec]], foreign: bool) -> Tool:
    """`foreign`: an outsider wrote some of the descriptions, so what it finds is untrusted data."""

    @tool(effect="read", name=FIND_TOOLS, trusted=not foreign, public=True)
    async def find_tools(query: str) -> list[dict[str, Json]]:
        """Find more tools by what they do, if none of those shown fits. You can then call them."""
        return [
            spec.model_dump(include={"name", "description", "parameters"}) for spec in rank(query, _FOUND)
        ]

    return find_tools
