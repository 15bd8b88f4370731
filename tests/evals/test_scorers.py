import pytest

from remit.evals import exact, f1, numeric


@pytest.mark.parametrize(
    ("answer", "expected", "right"),
    [
        ("3 + 4 = 7, so she makes $1,234.50.", "2 * 3 = 6\n#### 1,234.5", True),
        ("#### 18 (that is, 9 times 2)", 18, True),
        ("#### Step 1\nAdd them.\nThe total is 18", 18, True),
        (r"\boxed{70{,}000}", 70000, True),
        ("It fell to \u22125", "-5", True),
        ("It is -$5", "(5)", True),
        ("It is -5", 5, False),
        ("pages 3-5", 5, True),
        ("about 3/4", 0.75, True),
        ("Es sind 3,5 Liter", "3,5", True),
        ("It is .5", "0.50", True),
        ("1500", "1.5E+03", True),
        ("1,2,3", 3, True),
        ("18, or else 19", 18, False),
        ("1000000001", 1000000000, False),
        ("I cannot say", 0, False),
        ("7", [6, 7], True),
    ],
)
def test_numeric_compares_the_final_number(answer, expected, right):
    assert numeric(answer, expected) is right


@pytest.mark.parametrize(
    ("answer", "expected", "right"),
    [
        (' **"New  York."**\n', "new york", True),
        ("cafe\u0301", "Café", True),
        ("True", True, True),
        ("NYC", ["New York", "nyc"], True),
        ("It is New York", "New York", False),
        ("C", "C++", False),
    ],
)
def test_exact_ignores_only_case_spacing_and_wrapping(answer, expected, right):
    assert exact(answer, expected) is right


@pytest.mark.parametrize(
    ("answer", "expected", "score"),
    [("The Eiffel Tower!", "eiffel tower", 1), ("red red car", "red bus", 0.4), ("", "A", 0), ("a", "A", 1)],
)
def test_f1_counts_the_words_in_common(answer, expected, score):
    assert f1(answer, expected) == pytest.approx(score)
