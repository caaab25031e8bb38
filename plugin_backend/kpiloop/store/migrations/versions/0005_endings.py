"""How incidents ended, and planned works on one variable. Of earlier endings, only dismissals are known."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("anomalies", sa.Column("ending", sa.Text))
    op.add_column("incidents", sa.Column("ending", sa.Text))
    op.add_column("incidents", sa.Column("open", sa.Boolean, nullable=False, server_default=sa.false()))
    op.execute('UPDATE incidents SET "open" = firing WHERE firing')
    op.execute(
        "UPDATE incidents SET ending = CASE WHEN reset_at IS NULL THEN 'dismissed' ELSE 'new_normal' END "
        "WHERE status = 'dismissed'"
    )
    where = {"sqlite_where": sa.text("open = 1"), "postgresql_where": sa.text("open")}
    op.create_index("incidents_open", "incidents", ["monitor", "open"], **where)  # type: ignore[arg-type]
    op.add_column("works", sa.Column("variable", sa.Text, nullable=False, server_default=""))
