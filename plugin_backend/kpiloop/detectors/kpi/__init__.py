"""Detectors that judge each variable alone."""
