"""Interface I: verdicts become training examples, and those become model versions."""
