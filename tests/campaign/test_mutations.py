import pytest

from tests.campaign.mutations import MUTATIONS, ROOT


@pytest.mark.parametrize("mutation", MUTATIONS, ids=lambda mutation: mutation.promise)
def test_each_mutation_still_fits_the_source(mutation):
    for edit in mutation.edits:
        assert edit.mutated_source(ROOT) != (ROOT / edit.file).read_text()
