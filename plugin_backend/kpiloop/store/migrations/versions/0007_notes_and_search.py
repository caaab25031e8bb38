"""Notes on incidents, and what search, filters and sorting need."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

WHOLE = sa.BigInteger().with_variant(sa.Integer, "sqlite")
FILTERED = ["start", "end", "severity"]
WIDER = {
    "incidents_by_view": ("incidents", ["monitor", "view", "seen", "impact", *FILTERED]),
    "incidents_by_impact": ("incidents", ["monitor", "view", "impact", "seen", *FILTERED]),
    "anomalies_by_incident": ("anomalies", ["incident", "variable", "entity", "withdrawn"]),
}


def upgrade() -> None:
    op.create_table(
        "notes",
        sa.Column("id", WHOLE, primary_key=True, autoincrement=False),
        sa.Column("incident", WHOLE, nullable=False),
        sa.Column("author", sa.Text, nullable=False),
        sa.Column("at", WHOLE, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
    )
    op.create_index("notes_by_incident", "notes", ["incident"])
    op.create_index("anomalies_by_variable", "anomalies", ["variable", "incident"])
    for name, (table, columns) in WIDER.items():
        op.drop_index(name)
        op.create_index(name, table, columns)

    op.add_column("entities", sa.Column("words", sa.Text, nullable=False, server_default=""))
    db = op.get_bind()
    found = db.execute(sa.text("SELECT monitor, name, tags FROM entities").columns(tags=sa.JSON))
    rows = [{**x._mapping, "words": "\n".join(["", x.name, *x.tags.values(), ""]).casefold()} for x in found]
    if rows:
        db.execute(
            sa.text("UPDATE entities SET words = :words WHERE monitor = :monitor AND name = :name"), rows
        )
