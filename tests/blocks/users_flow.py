"""A user's own flow, which records one SKU from each place that Prefect can run code in."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from prefect import flow, task

from sellerflow.feeds import enqueue


def record(sku):
    assert enqueue("inventory", [{"sku": sku, "quantity": 3}], account="eu").changed == 1


async def record_async(sku):
    record(sku)
    await asyncio.to_thread(record, f"{sku}-to-thread")


@flow
def stock():
    record("flow")
    task(record)("task")
    task(record).submit("submitted").result()
    asyncio.run(flow(record_async)("async-flow"))
    task(record_async).submit("async-task").result()
    with ThreadPoolExecutor() as threads:
        threads.submit(record, "thread").result()
