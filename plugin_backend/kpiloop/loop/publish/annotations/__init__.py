"""Writing Grafana's annotations, and reading verdicts from their tags."""
