from decimal import Decimal

import pytest

from sortview.definitions.times import instant
from sortview.values import from_python

NINE = "2027-03-01T09:00:00.000000000"


@pytest.mark.parametrize(
    "spelling",
    [
        "2027-03-01T10:00:00+01:00[Europe/Oslo]",
        "2027-03-01T09:00Z[UTC]",
        "2027-03-01T09:00:00[UTC]",
        "2027-03-01T04:00:00-05:00[America/New_York][u-ca=iso8601]",
        "2027-03-01 10:00:00 +0100 CET",
        "2027-03-01 09:00:00 +0000 UTC m=+0.000012",
        "2027-03-01 12:00:00 +0300 +03",
        "2027-03-01 09:00:00 UTC",
        "2027-03-01 10:00:00 +0100",
        "2027-03-01T10:00:00+01:00 Europe/Oslo",
        "Mon, 01 Mar 2027 09:00:00 GMT",
        "1 Mar 2027 05:30 -0330",
        "Mon, 01 Mar 2027 10:00:00 +0100 (CET)",
        "Monday, 01-Mar-27 09:00:00 GMT",
        "Mon Mar  1 09:00:00 2027",
        "Mon Mar 01 09:00:00 UTC 2027",
        "Mon Mar 01 2027 10:00:00 GMT+0100 (Central European Standard Time)",
        *(1803891600 * 1000**power for power in range(4)),
        "1803891600000000",
    ],
)
def test_what_standard_libraries_print_is_read(spelling):
    assert instant(from_python(spelling)) == NINE


@pytest.mark.parametrize(
    "spelling",
    [
        "01/03/2027 09:00",
        "2027-03-01 09:00:00 CST",
        "2027-03-01T09:00:00[Europe/Oslo]",
        "Mon Mar 01 09:00:00 IST 2027",
        "1 Mar 2027 09:00:00 PM",
        "31 Feb 2027 09:00:00 GMT",
        "20270301090000",
        20270301,
        Decimal("1E+40"),
    ],
)
def test_nothing_is_guessed(spelling):
    assert instant(from_python(spelling)) is None


@pytest.mark.parametrize(
    ("spelling", "pattern"),
    [
        ("01/03/2027 09:00", "%d/%m/%Y %H:%M"),
        (20270301090000, "%Y%m%d%H%M%S"),
        ("2027-03-01T09:00Z", "%d/%m/%Y"),
    ],
)
def test_a_format_is_tried_first_and_the_usual_spellings_after(spelling, pattern):
    assert instant(from_python(spelling), pattern) == NINE
