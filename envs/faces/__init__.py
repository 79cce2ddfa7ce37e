"""The standard APIs, each a thin face over a `Batch` with no rules in it."""
