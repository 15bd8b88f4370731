"""What the benchmarks on a real model share: the model, the split of rows, and a comparison in pairs."""

import argparse
import random
from collections.abc import Sequence
from math import sqrt
from typing import Any, TypeVar

from remit.evals.results import wilson
from remit.models import Model, resolve_model

T = TypeVar("T")


def parser_for(description: str | None, rows: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="local")
    parser.add_argument("--slots", type=int, default=8, help="requests at a time")
    parser.add_argument("--rows", type=int, default=rows)
    parser.add_argument("--split", choices=("report", "tune"), default="report")
    parser.add_argument("--skip", type=int, default=0, help="pass over rows that have been read")
    return parser


def model_for(options: argparse.Namespace, **more: Any) -> Model:
    if options.model.startswith("local"):
        return resolve_model(options.model, slots=options.slots, context_window=4096, **more)
    # A server of your own is spoken to as the embedded one is, whatever its chat template can do.
    prompted = {"native_tools": False} if options.model.startswith("llamacpp:") else {}
    return resolve_model(options.model, timeout=86_400, **prompted, **more)  # On a CPU it is silent for long.


def split(rows: Sequence[T], options: argparse.Namespace) -> list[T]:
    """Shuffled with seed 0. `report` takes rows from the front, and `tune` from the back."""
    shuffled = random.Random(0).sample(rows, len(rows))
    return (shuffled if options.split == "report" else shuffled[::-1])[options.skip :][: options.rows]


def score(right: Sequence[bool]) -> str:
    low, high = wilson(sum(right) / len(right), len(right))
    return f"{sum(right)} of {len(right)} ({low:.0%} to {high:.0%})"


def gain(right: Sequence[bool], baseline: Sequence[bool]) -> str:
    """On the same rows, with Agresti and Min's 95% interval for a difference of paired proportions."""
    pairs = list(zip(right, baseline, strict=True))
    won, lost = pairs.count((True, False)), pairs.count((False, True))
    count = len(pairs) + 2
    centre = (won - lost) / count
    margin = 1.96 * sqrt((won + lost + 1) / count - centre**2) / sqrt(count)
    points = (100 * value for value in ((won - lost) / len(pairs), centre - margin, centre + margin))
    return "{:+.0f} points ({:+.0f} to {:+.0f})".format(*points) + f", won {won}, lost {lost}"
