"""An expert's reasons for a verdict, as features."""
