"""The `sellerflow` command, with the one line that registers the toy."""

from sellerflow.sources import CONNECTORS

CONNECTORS["toy"] = "tests.sources.toy.connector"

from deployments.cli import main  # noqa: E402

main()
