"""A claim keeps other loads of its source out, whether or not its caller has taken the lock."""

from datetime import date

import pytest
from psycopg.sql import SQL

from sellerflow.core.days import Window
from sellerflow.errors import WarehouseUnavailable
from sellerflow.warehouse.coverage import SourceKey, claim_days, lock_source, read_coverage, register

DAY = date(2026, 10, 1)


async def test_a_claim_holds_its_sources_lock_until_the_transaction_ends(open_shop, clock):
    async with open_shop().runtime() as runtime:
        warehouse, key = runtime.warehouse, SourceKey("1", "SP", "campaigns")
        await register(warehouse, "ads", {key: DAY}, clock.now())
        source_id = (await read_coverage(warehouse, "ads"))[key].source_id

        async def lock_at_once():
            async with warehouse.transaction() as other:
                await other.execute(SQL("SET LOCAL lock_timeout = '10ms'"))
                await lock_source(other, source_id)

        async with warehouse.transaction() as session:
            await claim_days(session, source_id, Window(DAY, DAY), clock.now(), "v3")
            with pytest.raises(WarehouseUnavailable, match="lock"):
                await lock_at_once()
        await lock_at_once()
