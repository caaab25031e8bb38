"""The ledger of Grafana's annotations."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

WHOLE = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "annotations",
        sa.Column("key", sa.Text(), primary_key=True, autoincrement=False),
        sa.Column("monitor", sa.Text(), nullable=False),
        sa.Column("anomaly", WHOLE),
        sa.Column("drawn", sa.Boolean(), nullable=False),
        sa.Column("start", WHOLE, nullable=False),
        sa.Column("end", WHOLE, nullable=False),
        sa.Column("tags", sa.JSON(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("gist", sa.Text(), nullable=False),
        sa.Column("rank", sa.Integer(), nullable=False),
        sa.Column("due", sa.Integer(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("annotation", WHOLE),
        sa.Column("posted", WHOLE),
        sa.Column("made", WHOLE),
        sa.Column("lines", sa.JSON(), nullable=False),
        sa.Column("reading", sa.JSON()),
        sa.Column("unacknowledged", sa.Boolean(), nullable=False),
        sa.Column("doubt", sa.JSON()),
    )
    op.create_index("annotations_by_anomaly", "annotations", ["anomaly"])
    op.create_index("annotations_by_age", "annotations", ["monitor", "made"])
    for name, columns, where in (
        ("annotations_due", ["monitor", "annotation", "posted", "end"], sa.text("due > 0")),
        ("annotations_doubted", ["annotation"], sa.text("doubt IS NOT NULL")),
    ):
        op.create_index(name, "annotations", columns, sqlite_where=where, postgresql_where=where)
