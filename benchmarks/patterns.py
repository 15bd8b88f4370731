"""The patterns beside their baselines, on a real model.

    python benchmarks/patterns.py gsm8k|hotpotqa|game24 FILE [--minutes 30] [--rows 30] [--store FILE]

Rows are shuffled with seed 0, and run until the time is up. Every pattern gets the same rows. The tasks
stay in the store, so a second run goes on from there. The files:
    gsm8k     test.jsonl from https://github.com/openai/grade-school-math
    hotpotqa  JSON Lines with question, answer and context (title, sentences), from https://hotpotqa.github.io
    game24    24.csv from https://github.com/princeton-nlp/tree-of-thought-llm; ranks from 901 are used
"""

import argparse
import csv
import json
import re
import sys
from pathlib import Path
from typing import Any

from remit import Agent, Budget, Settings, ToolContext, ToolError, tool
from remit.evals import evaluate, numeric
from remit.models import resolve_model
from remit.patterns import configure
from remit.tools import calculate


def words(text: str) -> list[str]:
    return [word for word in re.findall(r"\w+", text.casefold()) if word not in ("a", "an", "the")]


@tool(effect="read")
def search(query: str, context: ToolContext) -> str:
    """Look a person, place or thing up in the encyclopedia."""
    wanted = set(words(query))

    def match(page: tuple[str, str]) -> float:
        title, text = (set(words(part)) for part in page)
        return len(wanted & title) / len(title) + len(wanted & text) / max(len(wanted), 1)

    title, text = max(context.context["pages"], key=match)
    return f"{title}: {text[:600]}"


def contains(answer: str, expected: str) -> bool:
    """The model answers in sentences, so exact match would score every pattern zero."""
    return f" {' '.join(words(expected))} " in f" {' '.join(words(answer))} "


def makes_24(answer: str, expected: str) -> bool:
    for expression in re.findall(
        r"[\d(][\d\s()+\-*/]*[\d)]", re.sub("[x\u00d7]", "*", answer).replace("\u00f7", "/")
    ):
        try:
            if (
                sorted(re.findall(r"\d+", expression)) == sorted(expected.split())
                and calculate(expression) == "24"
            ):
                return "**" not in expression and "//" not in expression
        except ToolError:
            continue
    return False


def last_number(answer: str) -> str:
    """As in the paper, the vote is on the number that a worked solution ends with."""
    numbers = re.findall(r"-?\d+(?:\.\d+)?", answer.replace(",", ""))
    return str(float(numbers[-1])) if numbers else answer


def gsm8k(path: Path) -> dict[str, Any]:
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    patterns = {
        "direct": "direct",
        "self-consistency": configure("self-consistency", inner="direct", normalise=last_number),
        "codeact": "codeact",
    }
    return {"dataset": rows, "patterns": patterns, "scorer": numeric}


def hotpotqa(path: Path) -> dict[str, Any]:
    def pages(row: dict[str, Any]) -> dict[str, Any]:
        titles, sentences = row["context"]["title"], row["context"]["sentences"]
        return {"context": {"pages": list(zip(titles, map("".join, sentences), strict=True))}}

    rows = [json.loads(line) for line in path.read_text().splitlines()]
    react = configure("react", ask_user=False)
    patterns = {
        "react": react,
        "plan-and-execute": configure("plan-and-execute", max_plan_steps=3, max_replans=1),
        "rewoo": configure("rewoo", max_plan_steps=4),
        "reflexion": configure("reflexion", inner=react, max_attempts=2),
    }
    return {"dataset": rows, "patterns": patterns, "scorer": contains, "row_options": pages}


def game24(path: Path) -> dict[str, Any]:
    with path.open(newline="") as file:
        puzzles = [row["Puzzles"] for row in csv.DictReader(file) if int(row["Rank"]) >= 901]
    ask = (
        "Use each of the numbers {} exactly once, with + - * / and brackets, to make 24. Give the expression."
    )
    rows = [{"question": ask.format(puzzle), "answer": puzzle} for puzzle in puzzles]

    def is_solved(goal: str, thoughts: tuple[str, ...]) -> bool:
        return makes_24(thoughts[-1], " ".join(re.findall(r"\d+", goal)[:4]))

    patterns = {
        "direct": "direct",
        "tree-of-thoughts": configure("tree-of-thoughts", proposals=2),
        "with a goal test": configure("tree-of-thoughts", proposals=2, goal_test=is_solved),
    }
    return {"dataset": rows, "patterns": patterns, "scorer": makes_24}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    suites = {suite.__name__: suite for suite in (gsm8k, hotpotqa, game24)}
    parser.add_argument("suite", choices=suites)
    parser.add_argument("file", type=Path)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--rows", type=int, default=30)
    parser.add_argument("--model", default="local")
    parser.add_argument("--store", default="results/patterns.db")
    options = parser.parse_args()
    local = {"slots": 4, "context_window": 4096} if options.model.startswith("local") else {}
    agent = Agent(
        resolve_model(options.model, **local),
        tools=[search] if options.suite == "hotpotqa" else [],
        instructions="Search for the facts, then answer briefly."
        if options.suite == "hotpotqa"
        else "Be brief.",
        settings=Settings(max_output_tokens=250),
        budget=Budget(max_seconds=86_400),
        store=options.store,
    )
    result = evaluate(
        agent,
        **suites[options.suite](options.file),
        seed=0,
        limit=options.rows,
        time_limit=options.minutes * 60,
        concurrency=4,
        on_progress=lambda done, total: print(f"{done} of {total}", file=sys.stderr),
    )
    print(f"{options.suite}, {result.model}, {result.rows} rows")
    for each in result.standings:
        low, high = each.interval
        score = f"{each.correct} of {len(each.trials)} ({low:.0%} to {high:.0%})"
        print(
            f"{each.label:18} {score:24} {each.steps:5.1f} steps {each.tokens:7,.0f} tokens",
            each.unfinished or "",
        )


if __name__ == "__main__":
    main()
