"""When to use each built-in pattern. The table in the docs is checked against this."""

import inspect

from remit.core.values import FrozenModel, Json
from remit.patterns.catalogue import NAMES, find_pattern

_ADVICE = {
    "react": (
        "Most tasks: each call depends on what the last one found.",
        "Long jobs, where it can lose the thread.",
        "A request for each turn, each with all that came before.",
    ),
    "direct": ("A baseline, or no tools.", "Anything that needs a tool.", "One request."),
    "route": (
        "Short requests, where a wrong action is worse than a question.",
        "Open-ended work.",
        "Two or three requests an action; four more without log probabilities.",
    ),
    "plan-and-execute": (
        "Long jobs whose plan and progress people should see.",
        "One or two calls.",
        "A request for the plan, and about one for each step.",
    ),
    "rewoo": (
        "Many calls that can be foreseen.",
        "Results that change what to do next: it never replans. A small model did better with `react`.",
        "Two requests, however many calls.",
    ),
    "reflexion": (
        "Answers that can be checked, such as code with tests.",
        "No checker, and a model too weak to judge itself. Even with one, a small model gained little.",
        "Up to three times its inner pattern.",
    ),
    "tree-of-thoughts": (
        "Puzzles and searches, where a first step can be a dead end.",
        "Partial solutions that cannot be judged. A small model needs a `value_prompt`.",
        "A request for each path that it judges.",
    ),
    "self-consistency": (
        "Short answers that can be compared, such as numbers and labels.",
        "Prose, where no two samples agree.",
        "Three to five times its inner pattern.",
    ),
    "codeact": (
        "Loops, arithmetic, and data passed between many calls.",
        "Models that write poor Python.",
        "A request for each snippet, and a sandbox process.",
    ),
}


class PatternGuide(FrozenModel):
    name: str
    summary: str
    use: str
    avoid: str
    costs: str
    max_steps: int
    options: dict[str, Json]


def guide() -> list[PatternGuide]:
    entries = []
    for pattern in map(find_pattern, NAMES):
        use, avoid, costs = _ADVICE[pattern.name]
        parameters = inspect.signature(pattern.function).parameters.values()
        entries.append(
            PatternGuide(
                name=pattern.name,
                summary=(inspect.getdoc(pattern.function) or "").partition("\n")[0],
                use=use,
                avoid=avoid,
                costs=costs,
                max_steps=pattern.budget.max_steps,
                options={
                    p.name: getattr(p.default, "__name__", p.default)
                    for p in parameters
                    if p.kind is p.KEYWORD_ONLY
                },
            )
        )
    return entries
