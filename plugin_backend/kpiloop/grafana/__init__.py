"""Grafana as a view of the store: annotations, alert state and provisioning."""
