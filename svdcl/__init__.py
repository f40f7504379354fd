"""Benchmark continual learning under a memory budget."""
