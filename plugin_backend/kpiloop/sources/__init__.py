"""Where samples come from: InfluxDB and files, put onto one regular grid."""
