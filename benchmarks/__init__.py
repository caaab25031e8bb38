"""Figures of quality and speed. Each module runs alone, and `python -m benchmarks` runs those of speed."""
