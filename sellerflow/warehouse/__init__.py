"""Postgres: connections, migrations, the private cluster and the record of coverage."""
