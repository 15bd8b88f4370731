"""The rules of the Game of 24: a checker for answers, and the legal moves for a search."""

import re
from fractions import Fraction
from itertools import permutations
from operator import add, mul, sub, truediv

from remit import ToolError
from remit.tools import calculate

GOAL = "Use each of the numbers {} exactly once, with + - * / and brackets, to make 24. Give the expression."
EXAMPLES = {
    2: """\
5, 7: sum 12, difference 2, product 35, quotient 1.4. impossible
3, 8: sum 11, difference 5, product 24. sure
1/2, 30: sum 30.5, difference 29.5, product 15, quotient 60. impossible
7, 31: sum 38, difference 24. sure""",
    3: """\
4, 4, 10: (10-4)*4=24. sure
5, 7, 8: 5+7+8=20. maybe
1/3, 1, 2: too small. impossible
2, 9, 11: 2*9+11=29. maybe""",
}
OPERATIONS = {"+": add, "*": mul, "-": sub, "/": truediv}
Hand = list[tuple[Fraction, str]]
"""The numbers that are left, each with the expression that made it."""


def numbers_of(puzzle: str) -> list[str]:
    return sorted(re.findall(r"\d+", puzzle)[:4], key=int)


def check(answer: str, puzzle: str) -> bool | str:
    """True, or what is wrong. Only the answer's last expression with the puzzle's numbers counts."""
    plain = re.sub(r"\\(times|cdot)|[x\u00d7]", "*", answer)
    plain = re.sub(r"\\left|\\right|\\[()]", "", re.sub(r"\\div|\u00f7", "/", plain))
    for expression in reversed(re.findall(r"[\d(][\d ()+\-*/]*[\d)]", plain)):
        if sorted(re.findall(r"\d+", expression), key=int) == numbers_of(puzzle):
            try:
                value = "" if re.search(r"\*\*|//", expression) else calculate(expression)
            except ToolError:
                continue
            return value == "24" or f"{expression} is {value or 'not allowed'}, not 24."
    return f"It has no expression that uses each of {', '.join(numbers_of(puzzle))} exactly once."


def _next(hand: Hand) -> dict[str, Hand]:
    """Each different hand that one move leaves, by its thought. None has a negative number."""
    found: dict[tuple[Fraction, ...], tuple[str, Hand]] = {}
    for (i, (a, first)), (j, (b, second)) in permutations(enumerate(hand), 2):
        for sign, operation in OPERATIONS.items():
            if (sign != "/" or b) and (value := operation(a, b)) >= 0:
                rest = [each for k, each in enumerate(hand) if k not in (i, j)]
                after = sorted([*rest, (value, f"({first} {sign} {second})")])
                left = ", ".join(str(number) for number, _ in after)
                thought = f"{a} {sign} {b} leaves {left}" if rest else f"{after[0][1][1:-1]} = {value}"
                found.setdefault(tuple(number for number, _ in after), (thought, after))
    return dict(found.values())


def moves(goal: str, path: tuple[str, ...]) -> list[str]:
    hand = [(Fraction(number), number) for number in numbers_of(goal)]
    for thought in path:
        hand = _next(hand)[thought]
    return list(_next(hand))


def is_won(goal: str, path: tuple[str, ...]) -> bool:
    return path[-1].endswith("= 24")


def value_prompt(goal: str, path: tuple[str, ...]) -> str:
    """As in the paper, the model sees worked examples, and only the numbers that are left."""
    left = path[-1].partition(" leaves ")[2]
    return (
        "Can the numbers make 24 with + - * /? "
        "Write one line like these: the numbers, the working, the verdict."
        f"\n\n{EXAMPLES[left.count(',') + 1]}\n\nWrite the whole line for: {left}"
    )
