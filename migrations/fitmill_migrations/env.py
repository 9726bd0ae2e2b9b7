"""Alembic's environment. fitmill passes in a connection that holds the migration lock."""

from alembic import context
from sqlalchemy import Connection

from fitmill import settings
from fitmill.store.database import Database
from fitmill.store.schema import metadata


def run(connection: Connection) -> None:
    context.configure(
        connection, target_metadata=metadata, version_table="fitmill_revision", render_as_batch=True
    )
    context.run_migrations()


if given := context.config.attributes.get("connection"):
    run(given)
else:  # The `alembic` command, as when writing a revision.
    with Database(settings.database_url()).migrating() as own:
        run(own)
