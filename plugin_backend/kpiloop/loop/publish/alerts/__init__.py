"""Writing the alert state and the heartbeat that Grafana Alerting reads."""
