"""A burst limit that is edited in the Prefect UI."""

from uuid import uuid4

import pytest

from deployments.provision.changes import Changes
from deployments.provision.limits import provision_limits
from flows.support.burst_limit import claim_burst_slot
from sellerflow.settings import parse_settings
from tests.support.prefect.full_settings import FILE


class Limit:
    def __init__(self, server):
        self.server, self.account = server, uuid4().hex
        self.path = f"/v2/concurrency_limits/sellerflow-feeds-{self.account}"

    def settings(self, **feeds):
        return parse_settings({"accounts": {self.account: FILE["accounts"]["eu"]}, "feeds": feeds})

    async def deploy(self, overwrite=False, **feeds):
        async with self.server.client() as client:
            await provision_limits(client, self.settings(**feeds), changes := Changes(), overwrite=overwrite)
        return changes

    async def claim(self, **feeds):
        async with self.server.client():
            return await claim_burst_slot(self.settings(**feeds).feeds, self.account, marketplaces=2)

    def edit(self, **numbers):
        self.server.patch(self.path, json=numbers)

    @property
    def numbers(self):
        found = self.server.get(self.path).json()
        return found["limit"], pytest.approx(found["slot_decay_per_second"])


@pytest.fixture
async def limit(blocks):
    limit = Limit(blocks)
    await limit.deploy()
    return limit


async def test_an_edit_counts_and_is_kept_by_claims_and_deploys_until_overwrite(limit):
    limit.edit(limit=3, slot_decay_per_second=0.001)
    assert [await limit.claim() for _ in range(4)] == [True, True, True, False]
    changes = await limit.deploy()
    assert limit.numbers == (3, 0.001) and not changes.made
    assert list(changes.kept.values()) == [["3 feeds at once and 0.06 more a minute"]]
    changes = await limit.deploy(overwrite=True)
    assert limit.numbers == (10, 10 / 300) and not changes.kept


async def test_a_change_in_the_settings_is_followed_and_says_so_if_it_replaces_an_edit(limit):
    await limit.claim(burst_limit=12)
    assert limit.numbers == (12, 12 / 300)
    assert not (await limit.deploy(burst_limit=15)).warnings
    limit.edit(limit=30)
    [warning] = (await limit.deploy(burst_limit=20)).warnings
    assert limit.numbers == (20, 20 / 300) and "was edited in the UI" in warning


async def test_an_edit_that_would_starve_a_marketplace_is_corrected_with_a_warning(limit, caplog):
    limit.edit(limit=0, slot_decay_per_second=0)
    assert await limit.claim() and limit.numbers == (2, 10 / 300)
    assert "raised from 0 to 2" in caplog.text and "had no slot decay" in caplog.text
    limit.edit(limit=1)
    [warning] = (await limit.deploy()).warnings
    assert "feeds.quota_limit" in warning and limit.numbers == (2, 10 / 300)
