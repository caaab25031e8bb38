"""What reviewers are shown, and the verdicts that they give."""
