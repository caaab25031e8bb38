"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

WHOLE = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "anomalies",
        sa.Column("id", WHOLE, autoincrement=False, nullable=False),
        sa.Column("incident", WHOLE, nullable=False),
        sa.Column("entity", sa.Text(), nullable=False),
        sa.Column("variable", sa.Text(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("start", WHOLE, nullable=False),
        sa.Column("end", WHOLE, nullable=False),
        sa.Column("severity", sa.Integer(), nullable=False),
        sa.Column("peak", sa.Double(), nullable=False),
        sa.Column("expected", sa.Double(), nullable=True),
        sa.Column("observed", sa.Double(), nullable=True),
        sa.Column("alerted", sa.Boolean(), nullable=False),
        sa.Column("open", sa.Boolean(), nullable=False),
        sa.Column("reach", WHOLE, nullable=False),
        sa.Column("firing", sa.Boolean(), nullable=False),
        sa.Column("decided", WHOLE, nullable=False),
        sa.Column("withdrawn", sa.Boolean(), nullable=False),
        sa.Column("merged_into", WHOLE, nullable=True),
        sa.Column("reviewed_end", WHOLE, nullable=True),
        sa.Column("reviewed_peak", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("anomalies_by_incident", "anomalies", ["incident"])
    op.create_table(
        "counters",
        sa.Column("name", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("value", WHOLE, nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "decisions",
        sa.Column("id", WHOLE, autoincrement=False, nullable=False),
        sa.Column("monitor", sa.Text(), nullable=False),
        sa.Column("anomaly", WHOLE, nullable=False),
        sa.Column("entity", sa.Text(), nullable=False),
        sa.Column("variable", sa.Text(), nullable=False),
        sa.Column("at", WHOLE, nullable=False),
        sa.Column("on", sa.Boolean(), nullable=False),
        sa.Column("made", WHOLE, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("decisions_by_time", "decisions", ["monitor", "made"])
    op.create_table(
        "deliveries",
        sa.Column("name", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("last_success", WHOLE, nullable=True),
        sa.Column("backlog", WHOLE, nullable=False),
        sa.Column("error", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "entities",
        sa.Column("monitor", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("feed", sa.Text(), nullable=False),
        sa.Column("group", sa.Text(), nullable=False),
        sa.Column("tags", sa.JSON(), nullable=False),
        sa.Column("first", WHOLE, nullable=False),
        sa.Column("last", WHOLE, nullable=False),
        sa.PrimaryKeyConstraint("monitor", "name"),
    )
    op.create_table(
        "entity_tags",
        sa.Column("monitor", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("tag", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("value", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("entity", sa.Text(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("monitor", "tag", "value", "entity"),
    )
    op.create_table(
        "evidence",
        sa.Column("verdict", WHOLE, autoincrement=False, nullable=False),
        sa.Column("monitor", sa.Text(), nullable=False),
        sa.Column("layout", sa.Text(), nullable=False),
        sa.Column("context", sa.LargeBinary(), nullable=True),
        sa.Column("around", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("verdict"),
    )
    op.create_index("evidence_by_layout", "evidence", ["monitor", "layout"])
    op.create_table(
        "incidents",
        sa.Column("id", WHOLE, autoincrement=False, nullable=False),
        sa.Column("monitor", sa.Text(), nullable=False),
        sa.Column("group", sa.Text(), nullable=False),
        sa.Column("merged_into", WHOLE, nullable=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("verdict", WHOLE, nullable=True),
        sa.Column("disputed", sa.Boolean(), nullable=False),
        sa.Column("muted", sa.Boolean(), nullable=False),
        sa.Column("window_start", WHOLE, nullable=True),
        sa.Column("window_end", WHOLE, nullable=True),
        sa.Column("reset_at", WHOLE, nullable=True),
        sa.Column("entity", sa.Text(), nullable=False),
        sa.Column("variable", sa.Text(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("start", WHOLE, nullable=False),
        sa.Column("end", WHOLE, nullable=False),
        sa.Column("reach", WHOLE, nullable=False),
        sa.Column("severity", sa.Integer(), nullable=False),
        sa.Column("peak", sa.Double(), nullable=False),
        sa.Column("expected", sa.Double(), nullable=True),
        sa.Column("observed", sa.Double(), nullable=True),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("alerted", sa.Boolean(), nullable=False),
        sa.Column("firing", sa.Boolean(), nullable=False),
        sa.Column("shelf", sa.Text(), nullable=False),
        sa.Column("seen", WHOLE, nullable=False),
        sa.Column("unpublished", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("incidents_by_group", "incidents", ["monitor", "group", "reach"])
    op.create_index("incidents_by_shelf", "incidents", ["monitor", "shelf", "seen"])
    op.create_index(
        "incidents_by_verdict",
        "incidents",
        ["monitor", "shelf", "verdict"],
        sqlite_where=sa.text("verdict IS NOT NULL"),
        postgresql_where=sa.text("verdict IS NOT NULL"),
    )
    op.create_index(
        "incidents_disputed",
        "incidents",
        ["monitor", "disputed"],
        sqlite_where=sa.text("disputed = 1"),
        postgresql_where=sa.text("disputed"),
    )
    op.create_index(
        "incidents_firing",
        "incidents",
        ["monitor", "firing", "shelf", "severity", "peak"],
        sqlite_where=sa.text("firing = 1"),
        postgresql_where=sa.text("firing"),
    )
    op.create_index(
        "incidents_reset",
        "incidents",
        ["monitor", "reset_at"],
        sqlite_where=sa.text("reset_at IS NOT NULL"),
        postgresql_where=sa.text("reset_at IS NOT NULL"),
    )
    op.create_index(
        "incidents_reviewed",
        "incidents",
        ["monitor", "reach"],
        sqlite_where=sa.text("verdict IS NOT NULL"),
        postgresql_where=sa.text("verdict IS NOT NULL"),
    )
    op.create_index(
        "incidents_unpublished",
        "incidents",
        ["monitor"],
        sqlite_where=sa.text("unpublished > 0"),
        postgresql_where=sa.text("unpublished > 0"),
    )
    op.create_table(
        "monitors",
        sa.Column("name", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("version", WHOLE, nullable=True),
        sa.Column("learnt", WHOLE, nullable=True),
        sa.Column("updated", WHOLE, nullable=True),
        sa.Column("variables", sa.JSON(), nullable=True),
        sa.Column("cycled", WHOLE, nullable=True),
        sa.Column("cycles", WHOLE, nullable=True),
        sa.Column("seconds", sa.Double(), nullable=True),
        sa.Column("newest", WHOLE, nullable=True),
        sa.Column("progress", sa.Double(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("series", WHOLE, nullable=True),
        sa.Column("unscored_count", WHOLE, nullable=True),
        sa.Column("unscored", sa.JSON(), nullable=True),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "positions",
        sa.Column("monitor", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("feed", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("settled", WHOLE, nullable=False),
        sa.Column("frontier", WHOLE, nullable=False),
        sa.PrimaryKeyConstraint("monitor", "feed"),
    )
    op.create_table(
        "traces",
        sa.Column("anomaly", WHOLE, autoincrement=False, nullable=False),
        sa.Column("layout", sa.Text(), nullable=False),
        sa.Column("trace", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("anomaly"),
    )
    op.create_table(
        "verdicts",
        sa.Column("id", WHOLE, autoincrement=False, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("monitor", sa.Text(), nullable=False),
        sa.Column("incident", WHOLE, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("undoes", WHOLE, nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("at", WHOLE, nullable=False),
        sa.Column("start", WHOLE, nullable=True),
        sa.Column("end", WHOLE, nullable=True),
        sa.Column("rationale", sa.Text(), nullable=False),
        sa.Column("asked", sa.Text(), nullable=False),
        sa.Column("alerted", sa.Boolean(), nullable=False),
        sa.Column("layout", sa.Text(), nullable=False),
        sa.Column("members", sa.JSON(), nullable=False),
        sa.Column("traces", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("verdicts_by_incident", "verdicts", ["incident"])
    op.create_index("verdicts_by_key", "verdicts", ["key"], unique=True)
    op.create_index("verdicts_by_time", "verdicts", ["monitor", "at"])
    op.create_table(
        "versions",
        sa.Column("monitor", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("number", WHOLE, autoincrement=False, nullable=False),
        sa.Column("at", WHOLE, nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("why", sa.Text(), nullable=False),
        sa.Column("since", WHOLE, nullable=False),
        sa.Column("through", WHOLE, nullable=False),
        sa.Column("verdicts", sa.Integer(), nullable=False),
        sa.Column("thresholds", sa.JSON(), nullable=False),
        sa.Column("layout", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("monitor", "number"),
    )
    op.create_table(
        "works",
        sa.Column("id", WHOLE, autoincrement=False, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("monitor", sa.Text(), nullable=False),
        sa.Column("tags", sa.JSON(), nullable=False),
        sa.Column("start", WHOLE, nullable=False),
        sa.Column("end", WHOLE, nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("cancelled", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("works_by_key", "works", ["key"], unique=True)
