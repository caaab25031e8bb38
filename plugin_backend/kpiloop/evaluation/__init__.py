"""Replay over labelled history, its metrics, and the simulators."""
