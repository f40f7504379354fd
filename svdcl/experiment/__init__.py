"""Expand a request into runs, skip the finished ones, and hand the rest to an executor."""
