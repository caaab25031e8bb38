"""Telling significant anomalies from false alarms."""
