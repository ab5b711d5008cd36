import pytest

from jointdyn.errors import InputError
from jointdyn.study.formulas import formula_names


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("1", []),
        ("0 + time * C(arm) + time:class", ["time", "arm", "class"]),
        ("(a + b)**2 - a:b", ["a", "b"]),
        ("learn.dis + scale(`weight (kg)`)", ["learn.dis", "weight (kg)"]),
        ("bs(time, df=4, degree=2) + ns(log(age), knots=[3, 3.5])", ["time", "age"]),
        ('I(time ** 2 / 100) + I(arm == "B") + I(âge > 40)', ["time", "arm", "âge"]),
    ],
)
def test_ordinary_formulas_give_their_variables(formula, names):
    assert formula_names(formula) == names


@pytest.mark.parametrize(
    "formula",
    [
        "print(1)",
        "I(open(age))",
        "I(age.__class__)",
        "I(`age`.real)",
        "np.log(age)",
        "`log`(age)",
        "{age + 1}",
        "I([age][0])",
        "I(lambda: 1)",
        "I(age if age else 1)",
        "I(*age)",
        "bs(age, **age)",
        "bs(age, knots=[print(1)])",
        "bs(age, df=100000000)",
        "I(9 ** 9 ** 9)",
        'I("a" * 10)',
        'I(arm == ")")',
        'I(`a"` + age)',
        "age # note",
        "y ~ age",
        "(" * 400 + "age" + ")" * 400,
    ],
)
def test_nothing_off_the_allow_list_passes(formula):
    with pytest.raises(InputError, match="cannot be used"):
        formula_names(formula)


@pytest.mark.parametrize(
    ("formula", "remedy"),
    [("I(time^2)", "I(time ** 2)"), ("time^2", "I(time ** 2)"), ("time | id", "leave out `| id`")],
)
def test_habits_from_r_get_their_remedy(formula, remedy):
    with pytest.raises(InputError) as caught:
        formula_names(formula)
    assert remedy in str(caught.value)


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("*".join(f"x{n}" for n in range(25)), "more than 200 terms"),
        ("(" + "+".join(f"x{n}" for n in range(40)) + ")**10", "more than 200 terms"),
        ("(a + b)**0.5", "whole number"),
        ("1 * a", "added or subtracted"),
        ("-a:b", "added or subtracted"),
        ("y ~ age", "only what follows the ~"),
        ("C(time / 7)", "nothing done to time"),
        ("I(C(time) == 8)", "cannot stand inside"),
        ("ns(time, 3, df=4)", "once each"),
        ("ns(time, Boundary.knots=[1, 1])", "two different numbers"),
    ],
)
def test_what_is_too_large_or_has_no_clear_meaning_is_refused(formula, words):
    with pytest.raises(InputError, match=words):
        formula_names(formula)
