from sellerflow.core.text import counted, name_some, sentence


def test_a_count_takes_the_plural_unless_it_is_one():
    assert [counted(number, "row") for number in (0, 1, 1200)] == ["0 rows", "1 row", "1,200 rows"]
    assert [counted(number, "day is", "days are") for number in (1, 2)] == ["1 day is", "2 days are"]


def test_names_past_the_limit_are_counted():
    assert name_some(["a", "b"], 2) == "a, b"
    assert name_some(["a", "b", "c"], 2) == "a, b and 1 more"
    assert name_some(["a"], 2, total=1201) == "a and 1,200 more"


def test_a_sentence_keeps_its_inner_capitals_and_has_one_full_stop():
    assert sentence("no SP report") == sentence("No SP report.") == "No SP report."
