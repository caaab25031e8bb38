"""Interface I: what verdicts teach, and what to ask next. No I/O."""
