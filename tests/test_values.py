from decimal import Decimal

import pytest

from sortview.values import item_size, number, plain, read_item, to_json


@pytest.mark.parametrize(
    ("given", "canonical"),
    [
        ("00042", "42"),
        ("1.0", "1"),
        ("1.5E2", "150"),
        ("-0", "0"),
        ("1" + "0" * 40, "1" + "0" * 40),
        (".5", "0.5"),
    ],
)
def test_a_number_has_one_spelling(given, canonical):
    assert number(given) == canonical


@pytest.mark.parametrize(
    "text", ["", "NaN", "1_000", " 7", "٣", "1" * 39, "1E+126", "1E-131", "1e99999999999"]
)
def test_what_dynamodb_cannot_hold_is_not_a_number(text):
    assert number(text) is None


def test_json_keeps_every_digit_and_sorts_sets():
    digits = "9" * 19 + "." + "9" * 19
    item = read_item(
        {"n": {"N": digits}, "ns": {"NS": ["10", "9", "9.0"]}, "b": {"BS": ["AQ==", "AA==", "AQ=="]}}
    )
    assert to_json(plain({"M": item})) == b'{"n":%s,"ns":[9,10],"b":["AA==","AQ=="]}' % digits.encode()


def test_lambda_and_boto3_forms_of_an_item_are_equal():
    from_lambda = {"m": {"M": {"l": {"L": [{"B": "AAE="}, {"N": Decimal("1.50")}]}}}}
    from_boto3 = {"m": {"M": {"l": {"L": [{"B": b"\0\1"}, {"N": "1.5"}]}}}}
    assert read_item(from_lambda) == read_item(from_boto3) == from_boto3


@pytest.mark.parametrize(
    "value",
    [
        "secret",
        {"S": 1},
        {"N": "secret"},
        {"B": "secret!"},
        {"secret": 1},
        {"S": "secret\ud800"},
        {"L": "secret"},
    ],
)
def test_a_bad_value_is_named_by_attribute_and_never_quoted(value):
    with pytest.raises(ValueError, match="attribute 'note'") as refusal:
        read_item({"note": value})
    assert "secret" not in str(refusal.value)


def test_size_follows_dynamodb():
    item = {
        "s": {"S": "é"},
        "n": {"N": "1234"},
        "m": {"M": {"b": {"BOOL": True}}},
        "l": {"L": [{"B": b"abc"}]},
    }
    assert item_size(item) == (1 + 2) + (1 + 3) + (1 + 3 + 1 + 2) + (1 + 3 + 1 + 3)
