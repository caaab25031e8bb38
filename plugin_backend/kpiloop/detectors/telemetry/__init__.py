"""Detectors that judge an entity's variables as one vector."""
