"""How often each incident has been rewritten."""

import sqlalchemy as sa
from alembic import op

from kpiloop.store.tables import Whole

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("incidents", sa.Column("revision", Whole, nullable=False, server_default="0"))
