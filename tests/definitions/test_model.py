from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sortview.definitions.loading import load_definitions, parse_definitions
from sortview.definitions.model import Definition
from sortview.errors import DefinitionError
from sortview.stored.catalog import Generation, marked
from tests.support import desk

VALID = 'partition = "a"\nsort = ["b"]\n'


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('partiton = "a"\nsort = ["b"]', "partiton: unknown key; did you mean 'partition'?"),
        (
            'partition = "a"\nsort = [{ by = "b", desc = true }]',
            "sort[0].desc: unknown key; did you mean 'descending'?",
        ),
        ('partition = "a"\nsort = [{ by = "b", as = "numeric" }]', "did you mean 'number'?"),
        (
            'partition = "a"\nsort = [{ by = "b", descending = "yes" }]',
            "sort[0].descending: Input should be a valid bool",
        ),
        ('partition = "a"\nsort = [{ by = "b", rank = ["7", 7] }]', "names '7' twice"),
        ('partition = "a"\nsort = []', "sort: List should have at least 1"),
        ('partition = "a"\nsort = ["1", "2", "3", "4", "5", "6", "7"]', "sort: List should have at most 6"),
        ('sort = ["b"]', "partition: is required"),
        (VALID + 'where = { s = { prefx = "x" } }', "where.s.prefx: unknown key; did you mean 'prefix'?"),
        (VALID + 'where = { sla.tier = "gold" }', "a path needs quotes"),
        (VALID + "where = { day = 2027-01-01 }", "put a date in quotes"),
        (VALID + "where = { n = nan }", "where.n"),
        (VALID + 'include = "subject"', 'include: must be "all" or a list'),
        (VALID + 'parse = { SK = "{a}{b}" }', "nothing between {a} and {b}"),
        (VALID + 'parse = { SK = "A#{a" }', "unmatched brace"),
        (VALID + 'parse = { SK = "{a}", PK = "{a}" }', "names 'a' twice"),
        (VALID + 'parse = { SK = "{a:any}-{b:any}" }', "two :any fields"),
        (VALID + 'let = { a = "b + 1", b = "a" }', "a and b use one another"),
        (VALID + 'each = { a = "x", b = "y" }', "each: Dictionary should have at most 1"),
        (VALID + 'count = true\nexpires = "ttl"', "a tally cannot see rows expire"),
        (VALID + 'count = "bb"', "did you mean 'b'?"),
        (VALID + 'count = { by = "b", step = "day" }', 'unless the field has as = "timestamp"'),
        (VALID + 'count = { by = "b", stp = 1 }', "did you mean 'step'?"),
        (VALID + 'sum = ["c"]', "add it to include"),
        (VALID + "shards = 65", "shards: Input should be less than or equal to 64"),
        ('partition = { by = "a", as = "number" }\nsort = "b"', "choose from caseless"),
        ('partition = "a"\nsort = { by = "b", format = "%Y" }', 'add as = "timestamp"'),
        ('partition = "a"\nsort = { by = "b", as = "timestamp", format = "yyyy-MM-dd" }', "has no year"),
        (
            'partition = "a"\nsort = { by = "b", as = "timestamp", format = "%Y %Z" }',
            "depends on the machine",
        ),
    ],
)
def test_a_mistake_is_named_by_file_projection_and_key(body, message):
    with pytest.raises(DefinitionError) as refusal:
        parse_definitions(f"[queue]\n{body}", "desk.toml")
    assert str(refusal.value).startswith("desk.toml: [queue] ")
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has 0 projections"),
        (VALID, "outside any projection"),
        ('["a#b"]\n' + VALID, "rename projection"),
        ("[a]\npartition = team", "line 2"),
        ("".join(f"[p{number}]\n{VALID}" for number in range(21)), "write 1 to 20"),
        (f'[a]\n{VALID}where = {{ s = "{"x" * 9000}" }}', "over 8,000 bytes"),
        ("#" * 1_000_001, "over 1,000,000"),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_used_is_refused(text, message):
    with pytest.raises(DefinitionError, match=message):
        parse_definitions(text)


def test_a_byte_order_mark_and_crlf_change_nothing(tmp_path):
    (path := tmp_path / "d.toml").write_text(desk.TICKETS, encoding="utf-8-sig", newline="\r\n")
    assert load_definitions(path) == parse_definitions(desk.TICKETS)


def test_respelling_a_definition_is_not_a_change():
    short = 'partition = "a"\nsort = "b"\nwhere = { s = "x", n = 1.50 }\ninclude = ["y", "x"]'
    long = """
        include = ["x", "y"]
        where = { n = [1.5], s = ["x"] }
        partition = ["a"]
        sort = [{ by = "b", descending = false }]
    """
    assert (
        parse_definitions(f"[p]\n{short}")["p"].to_text() == parse_definitions(f"[p]\n{long}")["p"].to_text()
    )


literals = st.sampled_from(
    [
        '"a"',
        '"a.b"',
        '"{a}#{b}"',
        '"all"',
        '"number"',
        "1",
        "1e999",
        "0.1",
        "true",
        '"a + b"',
        '"caseless"',
        "4",
        "[]",
        '""',
    ]
)
names = st.sampled_from(["by", "as", "rank", "descending", "not", "prefix", "exists", "a", "step", "format"])
toml_values = st.recursive(
    literals,
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(names, inner, max_size=2).map(
            lambda pairs: "{" + ", ".join(f"{key} = {value}" for key, value in pairs.items()) + "}"
        )
    ),
    max_leaves=4,
)


@settings(max_examples=400)
@given(st.sampled_from(list(Definition.model_fields)), toml_values | st.text(max_size=8))
def test_any_definition_is_refused_or_survives_the_catalog(key, value):
    section = {"partition": '"a"', "sort": '["b"]', key: value}
    definitions = {}
    with suppress(DefinitionError):
        definitions = parse_definitions("[p]\n" + "\n".join(f"{k} = {v}" for k, v in section.items()))
    for name, definition in definitions.items():
        stored = Generation(name, 1, marked(definition.to_text()))
        assert stored.projection.definition.to_text() == stored.text == definition.to_text()


def test_a_character_that_cannot_be_seen_is_named():
    with pytest.raises(DefinitionError, match=r"line 2, column 12.*no-break space"):
        parse_definitions('[tickets]\npartition =\N{NO-BREAK SPACE}"team"')
