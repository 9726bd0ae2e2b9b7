"""Keep the count of the rows that the reader skipped, so that a worker can report it."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("datasets", sa.Column("skipped", sa.JSON(none_as_null=True), nullable=True))
