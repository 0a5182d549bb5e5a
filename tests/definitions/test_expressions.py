"""Expressions mean what they do in Python, never raise, and are refused on loading if they are mistaken."""

from contextlib import suppress
from decimal import Decimal

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from sortview.definitions.evaluator import compile_value
from sortview.definitions.loading import parse_definitions
from sortview.definitions.operators import FUNCTIONS
from sortview.definitions.parser import parse
from sortview.definitions.syntax import spell
from sortview.errors import DefinitionError
from sortview.values import from_plain, plain, read_item
from tests.support.projections import only_row, place


def evaluate(text, **item):
    value = compile_value(parse(text))(from_plain(item)["M"])
    return value and plain(value)


def combined(form, *operands):
    return st.tuples(*operands).map(lambda chosen: form.format(*chosen))


def one(*texts):
    return st.sampled_from(texts)


# Well-typed expressions, on which the two are meant to agree.
numbers = st.deferred(
    lambda: (
        one("a", "b", "0", "3", "-7", "len(s)", "len(xs)", "xs[0]", "xs[-1]", "m['k']", "min(xs)")
        | combined("({} {} {})", numbers, one("+", "-", "*", "//", "%"), numbers)
        | combined("{}({}, {})", one("min", "max"), numbers, numbers)
        | combined("({} {} {})", numbers, one("and", "or"), numbers)
        | combined("({} if {} else {})", numbers, tests, numbers)
        | combined("-{}", numbers)
    )
)
texts = st.deferred(
    lambda: one("s", "t", "''", "'a'", "s[0]") | combined("({} {} {})", texts, one("+", "or"), texts)
)
signs = one("==", "!=", "<", "<=", ">", ">=")
tests = st.deferred(
    lambda: (
        combined("{} {} {}", numbers, signs, numbers)
        | combined("{} {} {} {} {}", numbers, signs, numbers, signs, numbers)
        | combined("{} {} {}", texts, signs | one("in", "not in"), texts)
        | combined("{} {} xs", numbers, one("in", "not in"))
        | combined("[{}, 1] {} xs", numbers, signs)
        | combined("{} in m", texts)
        | combined("(not {})", numbers | texts | tests)
        | combined("{} {} {}", tests, one("and", "or"), tests)
    )
)
small, words = st.integers(-9, 9), st.text("abké", max_size=3)
items = st.fixed_dictionaries(
    {
        "a": small,
        "b": small,
        "s": words,
        "t": words,
        "xs": st.lists(small, max_size=3),
        "m": st.builds(dict, k=small),
    }
)


@settings(max_examples=400)
@given(numbers | texts | tests, items)
def test_the_evaluator_agrees_with_python_and_so_does_the_stored_spelling(text, item):
    assume(len(text) < 300)
    try:
        expected = eval(text, {}, item)
    except (ZeroDivisionError, IndexError, ValueError):
        assume(False)
    for spelling in (text, spell(parse(text))):
        found = evaluate(spelling, **item)
        assert (found, type(found) is bool) == (expected, type(expected) is bool)


anything = st.recursive(
    one("a", "b", "a.b", "None", "true", "0", "-1.5", "9e125", "1e-130", "''", "'2027-01-01'", "[]"),
    lambda inner: (
        combined("({} {} {})", inner, signs | one(*"+-*/%", "//", "in", "not in", "and", "or"), inner)
        | combined(
            "({}({}))", one(*(name for name in FUNCTIONS if name != "starts_with"), "-", "not "), inner
        )
        | combined("{}({}, {})", one("starts_with", "split", "min", "max"), inner, inner)
        | combined("({})[{}]", inner, inner)
        | combined("[{}, {}]", inner, inner)
    ),
    max_leaves=6,
)
scalars = (
    st.integers(-3, 3)
    | one(Decimal("9" * 38), Decimal("1E-130"), Decimal("0.5"))
    | words
    | st.binary(max_size=2)
)
legal = st.recursive(
    st.none()
    | st.booleans()
    | scalars
    | st.sets(words, min_size=1, max_size=2)
    | st.sets(small, min_size=1, max_size=2),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(one("a", "b"), inner),
    max_leaves=4,
)


@settings(max_examples=600)
@given(anything, legal, legal)
def test_any_expression_gives_a_legal_value_on_any_item(text, a, b):
    tree = parse(text)
    value = compile_value(tree)(from_plain({"a": a, "b": b})["M"])
    assert value is None or read_item({"x": value}) == {"x": value}
    assert spell(parse(spell(tree))) == spell(tree)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("absent is None and nothing is None", True),
        ("absent + 1", None),
        ("len(7)", None),
        ("1 / 0", None),
        ("'a' * 3", None),
        ("absent < 1 or 'a' < 1 or 1 in absent", False),
        ("1 not in absent", True),
        ("true == 1", False),
        ("not 0", True),
        ("0.1 + 0.2 == 0.3", True),
        ("1 / 3", Decimal("0." + "3" * 38)),
        ("[-7 // 2, -7 % 2, 7.5 // -2]", [-4, 1, -4]),
        ("number('007') + number(true)", 8),
        ("text(1.50) + lower('É')", "1.5é"),
        ("split('a,b', ',')[1]", "b"),
        ("starts_with('ORDER#1', 'ORDER#')", True),
        ("time('1970-01-01T00:00:01.5Z')", Decimal("1.5")),
        ("[day('2027-01-31T23:30:00-01:00'), month(1798761600)]", ["2027-02-01", "2027-01"]),
        ("attr('due-date')", 5),
        ("'x' in tags and 'y' not in tags", True),
    ],
)
def test_where_it_differs_from_python_it_does_so_as_documented(text, expected):
    found = evaluate(text, nothing=None, tags={"x"}, **{"due-date": 5})
    assert (found, type(found) is bool) == (expected, type(expected) is bool)


def load(where):
    return parse_definitions(f"[p]\npartition = []\nsort = 'a'\nwhere = '''{where}'''")["p"]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("status = 'open' ", "in `status = 'open' `, column 8: compare with =="),
        ("a AND b", "column 3: write and, or, not, in and is in lower case"),
        ("a ==\N{NO-BREAK SPACE}1", "column 5: this is an unusual space"),
        ("a && b", "as words"),
        ("é > 1 and lenght(a)", "column 11: no function is named 'lenght'; did you mean 'len'?"),
        ("a.startswith('x')", "no methods, only functions such as lower(title); did you mean 'starts_with'?"),
        ("a is true", "only with None"),
        ("a == null", "write None"),
        ("from == 1", "write attr('name')"),
        ("[x for x in a]", "not allowed"),
        ("a ** 9", "not allowed"),
        ("len(a, b)", "write len(tags)"),
        ("a) or (b", "one expression"),
        ("a > 1e999", "at most 38 digits"),
        ("-" * 40 + "a", "nests more than 30 deep"),
        ("(" * 900 + "a" + ")" * 900, "not valid Python"),
        ("a" * 2001, "over 2,000 characters"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_refused_with_its_column_and_remedy(where, message):
    with pytest.raises(DefinitionError, match=r"\[p\] where: ") as refusal:
        load(where)
    assert message in str(refusal.value)


def test_spacing_quotes_and_brackets_do_not_change_the_stored_text():
    spaced = load("""  ( a.b>=1.50 )and not( c in("x",'y') )\n or True""")
    assert spaced.where == "a.b >= 1.5 and not c in ['x', 'y'] or true"


tokens = one(
    *"a1.,()[]{}'\"\\#\n =<!-*:é\0", " in ", " not ", " if ", " else ", "len", "attr", "lambda", "f'", "0x"
)


@settings(max_examples=1000)
@given(
    st.lists(tokens, max_size=8).map("".join) | st.text(max_size=10),
    one("where = {}", "let.a = {}", "each.b = {}"),
)
def test_any_text_gives_a_definition_that_works_or_a_definition_error(text, key):
    toml = "partition = []\nsort = 'a'\n" + key.format(f"'''{text}'''")
    with suppress(DefinitionError):
        assert len(place(toml, {"PK": "1", "a": [1]}).rows) <= 1


def test_names_that_double_one_another_stop_at_the_size_of_an_item():
    names = ", ".join(f"n{at + 1} = 'n{at} + n{at}'" for at in range(30))
    toml = f"let = {{ {names} }}\npartition = []\nsort = 'n30'\ninclude = ['n2']"
    assert plain({"M": only_row(place(toml, {"PK": "1", "n0": "x"})).item}) == {"PK": "1", "n2": "xxxx"}
