"""Anomaly detection for network KPIs and telemetry that learns from verdicts."""
