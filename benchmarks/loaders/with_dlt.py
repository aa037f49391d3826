"""dlt's merge, fed with an Arrow table. It runs in an environment of its own."""

import gzip
import io
import os
import sys

os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"

import dlt
import pyarrow.json

with gzip.open(sys.argv[2]) as file:
    # Arrow's own reader is its fastest way in, and wants one object a line.
    table = pyarrow.json.read_json(io.BytesIO(file.read()[1:-1].replace(b"},{", b"}\n{")))

destination = dlt.destinations.postgres(sys.argv[1].replace("sellerflow@/", "sellerflow:unused@localhost/"))
pipeline = dlt.pipeline("bench", pipelines_dir="dlt", destination=destination, dataset_name="dlt")
pipeline.run(
    table, table_name="ad_spend_daily", write_disposition="merge", primary_key=["date", "campaignId"]
)
