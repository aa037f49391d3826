import os

pytest_plugins = ["tests.support.services", "tests.support.redis"]

for name in list(os.environ):
    if name.startswith(("SELLERFLOW_", "PREFECT_")) and name != "SELLERFLOW_AMAZON_SPECS":
        del os.environ[name]
os.environ["NO_PROXY"] = "127.0.0.1,localhost"
