"""Gaps that late samples may fill, requests to score entities again, and what each monitor reads."""

import sqlalchemy as sa
from alembic import op

from kpiloop.store.tables import Whole, key, required

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "gaps",
        key("monitor", sa.Text),
        key("entity", sa.Text),
        key("start", Whole),
        key("variable", sa.Text),
        required("end", Whole),
        sa.Column("read", Whole),
        sa.Index("gaps_by_end", "monitor", "end"),
    )
    op.create_table(
        "rescoring",
        key("id", Whole),
        required("monitor", sa.Text),
        required("entity", sa.Text),
        required("since", Whole),
        required("revise", sa.Boolean),
        required("done", sa.Boolean),
    )
    op.add_column("monitors", sa.Column("source", sa.Text))
    op.add_column("monitors", sa.Column("late_samples", Whole))
    op.add_column("monitors", sa.Column("too_late_samples", Whole))
