"""The product's words as plain typed values. No I/O."""
