import re

import pytest

from tests.support.costs import post


@pytest.mark.slow
def test_an_import_says_what_it_did_and_lists_what_sold_without_a_cost(sellerflow, books):
    sellerflow.write_settings(books.values)
    for sku, sales in (("A", 90), ("SMALL", 10), ("[b]LARGE", 70)):
        post(books, sku, {"ProductCharges>OurPricePrincipal": sales})
    books.file.write_text("sku;EK;currency\nA;4,50;EUR\n")
    refused = sellerflow("costs", "import", books.file)
    assert refused.returncode == 2 and "--column unit_cost=NAME" in refused.stderr

    done = sellerflow("costs", "import", books.file, "--account", "EU", "--column", "unit_cost=EK")

    assert done.returncode == 0 and "Costs for account eu: 1 added" in done.stdout
    listed = done.stdout.partition("2 SKUs sold without a cost")[2]
    assert re.findall(r"(\S+) +2 +([\d.]+) +EUR", listed) == [("[b]LARGE", "70.00"), ("SMALL", "10.00")]
    assert books.cost(-900) == "4.5 EUR"
