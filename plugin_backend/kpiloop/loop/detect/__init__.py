"""Interface II: read samples, score them in shards, and store anomalies and incidents."""
