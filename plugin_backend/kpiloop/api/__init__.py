"""The HTTP API: parse, call the loop, present."""
