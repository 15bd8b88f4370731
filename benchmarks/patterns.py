"""The patterns beside their baselines, on a real model and on the same rows.

    python -m benchmarks.patterns SUITE FILE [--rows 30] [--only PATTERN,...] [--store FILE]

The first pattern of a suite is its baseline. The tasks stay in the store, so a second run goes on from there.
    gsm8k, gsm8k-large    test.jsonl from https://github.com/openai/grade-school-math
    hotpotqa              JSON Lines with question, answer and context, from https://hotpotqa.github.io
    game24, game24-tree   24.csv from https://github.com/princeton-nlp/tree-of-thought-llm
"""

import argparse
import csv
import json
import random
import re
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks import game24 as game
from benchmarks.real_model import gain, model_for, parser_for, score, split
from remit import Agent, Budget, Settings, ToolContext, ToolError, tool
from remit.evals import evaluate, numeric
from remit.evals.scorers import final_number
from remit.patterns import Episode, configure
from remit.tools import calculate

Suite = dict[str, Any]
NUMBER = re.compile(r"\d*\.\d+|\d+(?:,\d{3})*")
COMMON_KNOWLEDGE = {0.01, 0.25, 0.5, 1, 2, 3, 4, 5, 7, 10, 12, 24, 52, 60, 100}


def lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def gsm8k(options: argparse.Namespace) -> Suite:
    """As in the paper, the vote is on the number that a worked solution ends with."""
    voting = configure("self-consistency", inner="direct", normalise=lambda text: str(final_number(text)))
    return {
        "instructions": "Reason step by step, briefly, and end with the number.",
        "dataset": split(lines(options.file), options),
        "patterns": {"direct": "direct", "self-consistency": voting},
        "scorer": numeric,
    }


def enlarged(row: dict[str, Any]) -> dict[str, Any] | None:
    """The row with one number made large, as in GSM-Hard (Gao et al., 2022), and its sums worked again.

    None unless the solution's marked sums lead to its answer, and it is plain where each number comes from.
    """

    def value(text: str) -> float:
        return float(text.replace(",", ""))

    def rework(old: float, new: float) -> float:
        changed = {old: new}
        for expression, result in sums:
            worked = NUMBER.sub(
                lambda found: f"{changed.get(value(found[0]), value(found[0])):f}", expression
            )
            changed[value(result)] = float(calculate(worked))
        return changed[results[-1]] if min(changed.values()) > 0 else -1

    question, rng = row["question"], random.Random(row["question"])
    sums = [
        (left, right) for left, right in re.findall(r"<<([^=]+)=([\d.,]+)>>", row["answer"]) if left != right
    ]
    given, results = [value(text) for text in NUMBER.findall(question)], [value(right) for _, right in sums]
    used = {value(text) for left, _ in sums for text in NUMBER.findall(left)}
    is_plain = len({*results}) == len(results) and not {*results} & {*given}
    if (
        not is_plain
        or results[-1:] != [final_number(row["answer"])]
        or used - {*given, *results} - COMMON_KNOWLEDGE
    ):
        return None
    for found in sorted(NUMBER.finditer(question), key=lambda found: -value(found[0])):
        old, around = value(found[0]), question[max(found.start() - 1, 0) : found.end() + 8]
        if given.count(old) > 1 or old not in used or re.search(r"%|/|percent|:|[ap]\.?m\b", around, re.I):
            continue
        new = old * rng.randrange(10_001, 999_999)
        with suppress(ToolError, ValueError):  # A rounded result is marked so, and is no number.
            if (
                new.is_integer()
                and (answer := rework(old, new)) > 0
                and answer != results[-1]
                and answer.is_integer()
            ):
                text = f"{question[: found.start()]}{new:.0f}{question[found.end() :]}"
                return {"question": text, "answer": f"{answer:.0f}"}
    return None


def gsm8k_large(options: argparse.Namespace) -> Suite:
    every = split(lines(options.file), argparse.Namespace(split=options.split, rows=None, skip=0))
    return {
        "dataset": [*filter(None, map(enlarged, every))][options.skip :][: options.rows],
        "patterns": {"direct": reasoning, "codeact": "codeact"},
        "scorer": numeric,
    }


async def reasoning(episode: Episode) -> str:
    """`direct`, with the instructions that it has on the plain rows."""
    steps = "Reason step by step, briefly, and end with the number."
    return (await episode.ask(episode.opening(), instructions=steps)).text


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


def hotpotqa(options: argparse.Namespace) -> Suite:
    def pages(row: dict[str, Any]) -> dict[str, Any]:
        titles, sentences = row["context"]["title"], row["context"]["sentences"]
        return {"context": {"pages": list(zip(titles, map("".join, sentences), strict=True))}}

    return {
        "instructions": "Use any tools that you have to find the facts. Answer in a few words.",
        "tools": [search],
        "dataset": split(lines(options.file), options),
        "patterns": {"direct": "direct", "react": configure("react", ask_user=False), "rewoo": "rewoo"},
        "scorer": contains,
        "row_options": pages,
    }


def puzzles(options: argparse.Namespace, ranks: range) -> Suite:
    with options.file.open(newline="") as file:
        chosen = [row["Puzzles"] for row in csv.DictReader(file) if int(row["Rank"]) in ranks]
    rows = [{"question": game.GOAL.format(puzzle), "answer": puzzle} for puzzle in split(chosen, options)]
    return {"dataset": rows, "scorer": lambda answer, puzzle: game.check(answer, puzzle) is True}


def game24(options: argparse.Namespace) -> Suite:
    async def checked(episode: Episode) -> str:
        checker = partial(game.check, puzzle=episode.goal)
        return await configure("reflexion", inner="direct", checker=checker)(episode)

    return puzzles(options, range(1, 951)) | {
        "instructions": "Be brief, and end with the expression.",
        "patterns": {"direct": "direct", "reflexion": checked},
    }


def game24_tree(options: argparse.Namespace) -> Suite:
    """The paper's ranks, from 901. Code lists the moves and tests for 24; the model, or chance, chooses."""
    tree = partial(configure, "tree-of-thoughts", proposer=game.moves, goal_test=game.is_won, beam=5)
    return puzzles(options, range(901, 951)) | {
        "caps": {"max_steps": 200},  # A step for each hand that is judged: up to 36, then 5 x 18.
        "roles": {"fast": model_for(options, extra={"max_tokens": 40})},  # It rambles after its verdict.
        "patterns": {
            "random moves": tree(evaluator=lambda goal, path: random.Random(repr((goal, path))).random()),
            "tree-of-thoughts": tree(value_prompt=game.value_prompt),
        },
    }


def main() -> None:
    parser = parser_for(__doc__, rows=30)
    suites = {
        suite.__name__.replace("_", "-"): suite
        for suite in (gsm8k, gsm8k_large, hotpotqa, game24, game24_tree)
    }
    parser.add_argument("suite", choices=suites)
    parser.add_argument("file", type=Path)
    parser.add_argument("--only")
    parser.add_argument("--store", default="results/patterns.db")
    options = parser.parse_args()
    suite = suites[options.suite](options)
    if options.only:
        suite["patterns"] = {name: suite["patterns"][name] for name in options.only.split(",")}
    agent = Agent(
        {"default": model_for(options), **suite.pop("roles", {})},
        tools=suite.pop("tools", []),
        instructions=suite.pop("instructions", ""),
        settings=Settings(temperature=0, max_output_tokens=400),
        budget=Budget(max_seconds=86_400, **suite.pop("caps", {})),
        store=options.store,
    )
    result = evaluate(
        agent,
        **suite,
        concurrency=options.slots,
        on_progress=lambda done, total: print(f"{done} of {total}", end="\r", file=sys.stderr),
    )
    print(f"{options.suite}, {result.model}, {result.rows} rows")
    earlier: dict[str, list[bool]] = {}
    for each in result.standings:
        right, prompt = [t.score == 1 for t in each.trials], fmean(t.usage.input_tokens for t in each.trials)
        print(
            f"{each.label:18} {score(right)}, {each.steps:.1f} steps, {prompt:,.0f} prompt tokens",
            each.unfinished or "",
        )
        for label, baseline in earlier.items():
            print(f"    over {label}: {gain(right, baseline)}")
        earlier[each.label] = right


if __name__ == "__main__":
    main()
