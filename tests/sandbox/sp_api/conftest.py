import json

import jsonschema
import pytest
from sp_api.auth import AccessTokenClient, access_token_client
from sp_api.base import Marketplaces


@pytest.fixture
def checker(specs):
    """Checks an answer against the schema that Amazon gives its operation and status, and refuses other fields."""

    def load(name):
        spec = json.loads((specs / "sp-api" / name).read_bytes())
        definitions = spec["definitions"]
        for key, schema in definitions.items():
            # The kinds of context are joined by allOf, so each must allow the others' fields.
            if "properties" in schema and not key.endswith("Context"):
                schema.setdefault("additionalProperties", False)
        operations = {
            each["operationId"]: each
            for path in spec["paths"].values()
            for each in path.values()
            if isinstance(each, dict) and "operationId" in each
        }

        def check(operation, answer, status=200):
            assert answer.status_code == status
            schema = operations[operation]["responses"][str(status)]["schema"]
            jsonschema.Draft4Validator({**schema, "definitions": definitions}).validate(answer.json())
            return answer

        return check

    return load


@pytest.fixture
def connect(seller):
    class Tokens(AccessTokenClient):
        scheme, host = "http://", seller.amazon.url.removeprefix("http://")

    def connect(api):
        class Client(api):
            # Its own User-Agent is not in the form that Amazon's guide asks for.
            user_agent = "outside/1.0 (Language=Python/3)"

            @property
            def headers(self):
                # It cuts the Host header from the endpoint as if that began with https://.
                return super().headers | {"host": Tokens.host}

        credentials = {
            "lwa_app_id": seller.api["client_id"],
            "lwa_client_secret": seller.api["client_secret"],
            "refresh_token": seller.api["refresh_token"],
        }
        client = Client(Marketplaces.DE, credentials=credentials, auth_token_client_class=Tokens)
        client.endpoint = seller.api["endpoint"]
        return client

    access_token_client.cache.clear()
    return connect
