"""Reading and writing InfluxDB."""
