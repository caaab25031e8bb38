"""The impact of anomalies and incidents."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for table in ("anomalies", "incidents"):
        op.add_column(table, sa.Column("impact", sa.Double(), nullable=False, server_default="0"))
        op.add_column(table, sa.Column("loss", sa.Double(), nullable=False, server_default="0"))
        op.add_column(table, sa.Column("measure", sa.Text(), nullable=False, server_default=""))
        # Nothing was measured then, so each gets an impact that agrees with its severity.
        op.execute(f"UPDATE {table} SET impact = CASE severity WHEN 2 THEN 3 WHEN 1 THEN 0.3 ELSE 0.1 END")
    for count in ("episodes", "extent"):
        op.add_column("incidents", sa.Column(count, sa.Integer(), nullable=False, server_default="1"))
    op.create_index("incidents_by_impact", "incidents", ["monitor", "view", "impact"])
