"""Detect, review, update: the one loop behind every command."""
