"""The first tables."""

import sqlalchemy as sa
from alembic import op

from kpiloop.store.tables import Whole, key, partial, required

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "anomalies",
        key("id", Whole),
        required("incident", Whole),
        required("entity", sa.Text),
        required("variable", sa.Text),
        required("cause", sa.Text),
        required("start", Whole),
        required("end", Whole),
        required("severity", sa.Integer),
        required("peak", sa.Double),
        sa.Column("expected", sa.Double),
        sa.Column("observed", sa.Double),
        required("alerted", sa.Boolean),
        required("open", sa.Boolean),
        required("reach", Whole),
        required("firing", sa.Boolean),
        required("decided", Whole),
        required("withdrawn", sa.Boolean),
        sa.Column("merged_into", Whole),
        sa.Column("reviewed_end", Whole),
        sa.Column("reviewed_peak", sa.Double),
        sa.Index("anomalies_by_incident", "incident"),
    )
    op.create_table("counters", key("name", sa.Text), required("value", Whole))
    op.create_table(
        "decisions",
        key("id", Whole),
        required("monitor", sa.Text),
        required("anomaly", Whole),
        required("entity", sa.Text),
        required("variable", sa.Text),
        required("at", Whole),
        required("on", sa.Boolean),
        required("made", Whole),
        sa.Index("decisions_by_time", "monitor", "made"),
    )
    op.create_table(
        "deliveries",
        key("name", sa.Text),
        sa.Column("last_success", Whole),
        required("backlog", Whole),
        required("error", sa.Text),
    )
    op.create_table(
        "entities",
        key("monitor", sa.Text),
        key("name", sa.Text),
        required("feed", sa.Text),
        required("group", sa.Text),
        required("tags", sa.JSON),
        required("first", Whole),
        required("last", Whole),
    )
    op.create_table(
        "entity_tags",
        key("monitor", sa.Text),
        key("tag", sa.Text),
        key("value", sa.Text),
        key("entity", sa.Text),
    )
    op.create_table(
        "evidence",
        key("verdict", Whole),
        required("monitor", sa.Text),
        required("layout", sa.Text),
        sa.Column("context", sa.LargeBinary),
        sa.Column("around", sa.LargeBinary),
        sa.Index("evidence_by_layout", "monitor", "layout"),
    )
    op.create_table(
        "incidents",
        key("id", Whole),
        required("monitor", sa.Text),
        required("group", sa.Text),
        sa.Column("merged_into", Whole),
        required("status", sa.Text),
        sa.Column("verdict", Whole),
        required("disputed", sa.Boolean),
        required("muted", sa.Boolean),
        sa.Column("window_start", Whole),
        sa.Column("window_end", Whole),
        sa.Column("reset_at", Whole),
        required("entity", sa.Text),
        required("variable", sa.Text),
        required("cause", sa.Text),
        required("start", Whole),
        required("end", Whole),
        required("reach", Whole),
        required("severity", sa.Integer),
        required("peak", sa.Double),
        sa.Column("expected", sa.Double),
        sa.Column("observed", sa.Double),
        required("size", sa.Integer),
        required("alerted", sa.Boolean),
        required("firing", sa.Boolean),
        required("shelf", sa.Text),
        required("seen", Whole),
        required("unpublished", sa.Integer),
        sa.Index("incidents_by_group", "monitor", "group", "reach"),
        sa.Index("incidents_by_shelf", "monitor", "shelf", "seen"),
        partial("incidents_by_verdict", "monitor", "shelf", "verdict", where="verdict IS NOT NULL"),
        partial("incidents_disputed", "monitor", "disputed", where="disputed"),
        partial("incidents_firing", "monitor", "firing", "shelf", "severity", "peak", where="firing"),
        partial("incidents_reset", "monitor", "reset_at", where="reset_at IS NOT NULL"),
        partial("incidents_reviewed", "monitor", "reach", where="verdict IS NOT NULL"),
        partial("incidents_unpublished", "monitor", where="unpublished > 0"),
    )
    op.create_table(
        "monitors",
        key("name", sa.Text),
        sa.Column("version", Whole),
        sa.Column("learnt", Whole),
        sa.Column("updated", Whole),
        sa.Column("variables", sa.JSON),
        sa.Column("cycled", Whole),
        sa.Column("cycles", Whole),
        sa.Column("seconds", sa.Double),
        sa.Column("newest", Whole),
        sa.Column("progress", sa.Double),
        sa.Column("error", sa.Text),
        sa.Column("series", Whole),
        sa.Column("unscored_count", Whole),
        sa.Column("unscored", sa.JSON),
    )
    op.create_table(
        "positions",
        key("monitor", sa.Text),
        key("feed", sa.Text),
        required("settled", Whole),
        required("frontier", Whole),
    )
    op.create_table(
        "traces", key("anomaly", Whole), required("layout", sa.Text), required("trace", sa.LargeBinary)
    )
    op.create_table(
        "verdicts",
        key("id", Whole),
        required("key", sa.Text),
        required("monitor", sa.Text),
        required("incident", Whole),
        required("kind", sa.Text),
        sa.Column("undoes", Whole),
        sa.Column("reason", sa.Text),
        required("author", sa.Text),
        required("at", Whole),
        sa.Column("start", Whole),
        sa.Column("end", Whole),
        required("rationale", sa.Text),
        required("asked", sa.Text),
        required("alerted", sa.Boolean),
        required("layout", sa.Text),
        required("members", sa.JSON),
        sa.Column("traces", sa.LargeBinary),
        sa.Index("verdicts_by_incident", "incident"),
        sa.Index("verdicts_by_key", "key", unique=True),
        sa.Index("verdicts_by_time", "monitor", "at"),
    )
    op.create_table(
        "versions",
        key("monitor", sa.Text),
        key("number", Whole),
        required("at", Whole),
        required("author", sa.Text),
        required("outcome", sa.Text),
        required("why", sa.Text),
        required("since", Whole),
        required("through", Whole),
        required("verdicts", sa.Integer),
        required("thresholds", sa.JSON),
        required("layout", sa.Text),
        required("model", sa.Text),
    )
    op.create_table(
        "works",
        key("id", Whole),
        required("key", sa.Text),
        required("monitor", sa.Text),
        required("tags", sa.JSON),
        required("start", Whole),
        required("end", Whole),
        required("note", sa.Text),
        required("author", sa.Text),
        required("cancelled", sa.Boolean),
        sa.Index("works_by_key", "key", unique=True),
    )
