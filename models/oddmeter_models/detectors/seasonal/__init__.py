"""The `seasonal` detector: the four stages in a row. Every other detector builds on it."""
