"""Pause a sender that is patching prices, and see when the last one reaches Amazon."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from decimal import Decimal

from benchmarks.rig import Rig, judge, open_rig
from sellerflow.sandbox import Sandbox

SKUS = 90
"""Few enough to go as patches."""
DELAYS = [tenth / 10 for tenth in range(10)]
"""Patches go five at a time, once a second, so the pause is tried all through that second."""


def pause_a_sender(rig: Rig, delay: float) -> tuple[float, float]:
    """Seconds from the start of `feeds pause` to the last patch, and to the command's end."""
    with Sandbox(accounts={"eu": ["DE"]}) as amazon, ThreadPoolExecutor() as background:
        catalogue = amazon.sp_api.catalogue
        catalogue.size = SKUS
        rig.configure({"database_url": rig.database("pause"), **amazon.settings(ads=False, sp_api=True)})
        prices = {sku: catalogue.price("eu", sku, "DE") for sku in catalogue.skus("eu")}
        rows = [f"{sku},DE,{price + Decimal('0.01')}" for sku, price in prices.items() if price]
        (rig.folder / "prices.csv").write_text("\n".join(["sku,marketplace,price", *rows]))
        rig.sellerflow("feeds", "enqueue", "price", "prices.csv", "--account", "eu")
        sender = background.submit(rig.sellerflow, "feeds", "send", exits=(0, 1))
        while amazon.count("patch_listing") < 20 and not sender.done():
            time.sleep(0.01)
        time.sleep(delay)
        began = datetime.now(UTC)
        command = rig.sellerflow("feeds", "pause")
        sender.result()
        patches = [call.at for call in amazon.calls if call.operation == "patch_listing"]
        if not 20 <= len(patches) < len(rows):
            raise SystemExit(f"The sender was not caught at work: it patched {len(patches)} of {len(rows)}.")
        return (max(patches) - began).total_seconds(), command.seconds


def main() -> None:
    with open_rig() as rig, rig.prefect_server():
        last_patches, commands = zip(*(pause_a_sender(rig, delay) for delay in DELAYS), strict=True)
    print(f"The command took {min(commands):.2f} to {max(commands):.2f} s")
    judge("seconds to the last patch, at worst", max(last_patches), "under 2", max(last_patches) < 2)


if __name__ == "__main__":
    main()
