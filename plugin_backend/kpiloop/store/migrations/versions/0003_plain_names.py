"""Give two columns plainer names."""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.drop_index("incidents_by_shelf", "incidents")
    op.alter_column("incidents", "shelf", new_column_name="view")
    op.create_index("incidents_by_view", "incidents", ["monitor", "view", "seen"])
    op.alter_column("annotations", "gist", new_column_name="digest")
