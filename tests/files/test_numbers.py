from decimal import Decimal

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from sellerflow.files.numbers import parse_decimal, parse_money, parse_whole

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)
CENTS = st.integers(0, 10**12)
MARKS = [("", "."), ("", ","), (",", "."), (".", ","), (" ", ","), ("\xa0", ","), ("\u202f", ","), ("'", ".")]


@seeded
@given(CENTS, st.sampled_from(MARKS), st.sampled_from(["{}", "€{}", "{} €", "EUR {}", " {}\xa0eur "]))
def test_an_amount_reads_the_same_in_every_countrys_spelling(cents, marks, pattern):
    amount = Decimal(cents).scaleb(-2)
    text = f"{amount:,.2f}".translate({ord(","): marks[0], ord("."): marks[1]})
    assert str(parse_money(pattern.format(text), "EUR")) == f"{amount:.2f}"


@seeded
@given(st.integers(1, 999), st.sampled_from(".,"), st.integers(0, 999))
def test_one_separator_before_three_digits_is_never_guessed(whole, mark, rest):
    with pytest.raises(ValueError, match=f"could be {whole}{rest:03} or"):
        parse_money(f"{whole}{mark}{rest:03}", "EUR")


@seeded
@given(CENTS, CENTS)
def test_a_sum_of_floats_reads_as_its_exact_amount(one, other):
    assert parse_money(one / 100 + other / 100, "EUR") == Decimal(one + other).scaleb(-2)


@seeded
@given(st.text("0123456789.,' -€", max_size=12) | st.text(max_size=8))
def test_any_text_is_refused_or_keeps_all_its_digits(text):
    assume(text.isascii() or "€" in text)
    try:
        number = parse_decimal(text, "EUR")
    except ValueError as error:
        assert str(error)
    else:
        assume("e" not in text.lower())
        digits = "".join(filter(str.isdigit, text))
        assert int("".join(map(str, number.as_tuple().digits))) == int(digits)


@pytest.mark.parametrize(
    ("cell", "currency", "expected"),
    [
        ("12,-", "EUR", "12.00"),
        (".5", "EUR", "0.50"),
        ("12.5000", "EUR", "12.50"),
        ("0.500", "EUR", "0.50"),
        ("1,234,567", "EUR", "1234567.00"),
        ("Rs. 1,23,456.50", "INR", "123456.50"),
        ("1 299 kr", "SEK", "1299.00"),
        ("49,99 zł", "PLN", "49.99"),
        ("1980円", "JPY", "1980"),
        ("1980.00", "JPY", "1980"),
        ("(5.00)", "USD", "-5.00"),
        ("-$5", "USD", "-5.00"),
        (Decimal("12.500"), "EUR", "12.50"),
    ],
)
def test_money_gets_its_currencys_decimal_places(cell, currency, expected):
    assert str(parse_money(cell, currency)) == expected


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("£5", "not in EUR"),
        ("12.3456", "round it"),
        (1.234, "round it"),
        ("1,23,4", "not a number"),
        ("12 50", "not a number"),
        ("1.234.56", "not a number"),
        ("1_000", "not a number"),
        ("5²", "not a number"),
        ("5%", "not a number"),
        ("5k", "not a number"),
        (True, "not a number"),
        (float("nan"), "not a number"),
        ("1e99", "too large"),
        ("#DIV/0!", "spreadsheet's error"),
    ],
)
def test_what_is_not_an_amount_is_refused_with_its_cause(cell, cause):
    with pytest.raises(ValueError, match=cause):
        parse_money(cell, "EUR")


def test_a_whole_number_may_have_zero_decimals_and_no_others():
    assert [parse_whole(cell) for cell in ("5", "5.0", "5,00", 5.0, "1 200")] == [5, 5, 5, 5, 1200]
    with pytest.raises(ValueError, match="not a whole number"):
        parse_whole("5.5")
