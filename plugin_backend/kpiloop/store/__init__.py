"""The knowledge store: incidents, verdicts, alert decisions and model versions."""
