"""When a monitor will have read its history, and the workers that hold its shards."""

import sqlalchemy as sa
from alembic import op

from kpiloop.store.tables import Whole

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("monitors", sa.Column("ready", Whole))
    op.add_column("monitors", sa.Column("workers", sa.JSON))
