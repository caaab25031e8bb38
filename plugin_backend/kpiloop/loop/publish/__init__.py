"""Delivering what the store holds: annotations to Grafana, and alert state to InfluxDB."""
