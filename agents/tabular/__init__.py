"""Learners that keep a table. Each is an `act` and an `update` for one transition."""
