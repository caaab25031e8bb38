"""The loop as a running service: its wiring, schedule, status and diagnosis."""
