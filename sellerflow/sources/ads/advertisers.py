"""Which v1 advertiser account holds each profile."""

import hashlib
from collections import Counter
from collections.abc import Sequence

from sellerflow.amazon.reporting_v1 import AdvertiserAccount
from sellerflow.sources.ads.profiles import Advertiser


def assign_advertisers(accounts: Sequence[AdvertiserAccount]) -> dict[str, Advertiser]:
    """By profile id. A profile in several advertiser accounts gets the largest, so that fewer reports are needed."""
    assigned: dict[str, Advertiser] = {}
    for account in sorted(accounts, key=lambda a: (-len(a.alternate_ids or ()), a.advertiser_account_id)):
        members = {str(item.profile_id): item for item in account.alternate_ids or () if item.profile_id}
        countries = Counter(item.country_code for item in members.values())
        scope = hashlib.sha256(" ".join(sorted(members)).encode()).hexdigest()[:16]
        for profile_id, item in members.items():
            entity = (item.entity_id or "") if countries[item.country_code] > 1 else None
            assigned.setdefault(profile_id, Advertiser(account.advertiser_account_id, scope, entity))
    return assigned
