"""Replay over labelled history, with its simulated expert, metrics and report."""
