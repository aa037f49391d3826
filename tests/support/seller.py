"""A bare HTTP client of the sandbox's Selling Partner API, and the messages that it sends."""

import gzip
import json
from urllib.parse import quote

GB, DE, US = "A1F83G8C2ARO7P", "A1PA6795UKMFR9", "ATVPDKIKX0DER"
FEEDS, DOCUMENTS = "/feeds/2021-06-30/feeds", "/feeds/2021-06-30/documents"
TRANSACTIONS = "/finances/2024-06-19/transactions"
JSON = "application/json; charset=UTF-8"


def patch(sku, attribute, value, op="merge"):
    patches = [{"op": op, "path": f"/attributes/{attribute}", "value": [value]}]
    return {"sku": sku, "operationType": "PATCH", "productType": "PRODUCT", "patches": patches}


def stock(sku, quantity, op="merge", **more):
    value = {"fulfillment_channel_code": "DEFAULT", "quantity": quantity, **more}
    return patch(sku, "fulfillment_availability", value, op)


def amount(value, **dates):
    return [{"schedule": [{"value_with_tax": value, **dates}]}]


def offer(sku, op="merge", **parts):
    return patch(sku, "purchasable_offer", {"marketplace_id": DE, "currency": "EUR", **parts}, op)


class Seller:
    def __init__(self, caller, account="eu"):
        self.amazon, self.http, self.wait, self.caller = caller.amazon, caller.http, caller.wait, caller
        self.account = self.amazon.settings(sp_api=True)["accounts"][account]
        self.api, self.id = self.account["sp_api"], self.account["seller_id"]
        self.state = self.amazon.sp_api
        self.feeds, self.catalogue = self.state.feeds, self.state.catalogue

    def token(self):
        form = {name: self.api[name] for name in ("client_id", "client_secret", "refresh_token")}
        answer = self.http.post(self.api["token_url"], data={"grant_type": "refresh_token", **form})
        return answer.json()["access_token"]

    def send(self, method, path, token=None, agent="test/1.0 (Language=Python/3)", **options):
        headers = {"x-amz-access-token": token or self.token(), "user-agent": agent}
        return self.http.request(method, self.api["endpoint"] + path, headers=headers, **options)

    def document(self, *messages):
        numbered = [{"messageId": number, **message} for number, message in enumerate(messages, 1)]
        return json.dumps({"header": {"sellerId": self.id, "version": "2.0"}, "messages": numbered}).encode()

    def create_document(self):
        return self.send("POST", DOCUMENTS, json={"contentType": JSON})

    def create(self, *messages, content=None, stores=(DE,)):
        document = self.create_document().json()
        self.http.put(
            document["url"], content=content or self.document(*messages), headers={"content-type": JSON}
        )
        feed = {"feedType": "JSON_LISTINGS_FEED", "marketplaceIds": stores}
        return self.send("POST", FEEDS, json=feed | {"inputFeedDocumentId": document["feedDocumentId"]})

    def feed(self, created, method="GET"):
        return self.send(method, f"{FEEDS}/{created.json()['feedId']}")

    def result(self, created):
        return self.send("GET", f"{DOCUMENTS}/{self.feed(created).json()['resultFeedDocumentId']}")

    def run_feed(self, *messages, **options):
        """The processing report of a feed."""
        created = self.create(*messages, **options)
        self.wait(minutes=2)
        return json.loads(gzip.decompress(self.http.get(self.result(created).json()["url"]).content))

    def item(self, method, sku=None, json=None, **query):
        path = f"/listings/2021-08-01/items/{self.id}" + (f"/{quote(sku, safe='')}" if sku else "")
        return self.send(method, path, params={"marketplaceIds": DE, **query}, json=json)

    def patch(self, message, **query):
        body = {"productType": "PRODUCT", "patches": message["patches"]}
        return self.item("PATCH", message["sku"], body, **query)
