import pytest

from tests.campaign.mutations import MUTATIONS, ROOT


@pytest.mark.parametrize("mutation", MUTATIONS, ids=lambda mutation: mutation.file)
def test_each_mutation_still_fits_the_source(mutation):
    assert mutation.applied_to(ROOT) != (ROOT / mutation.file).read_text()
