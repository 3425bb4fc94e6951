"""Fuzz harnesses. Each module has `check(data)`, which raises if an invariant breaks."""
