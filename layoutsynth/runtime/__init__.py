"""Executors, progress bars and interpreter tuning."""
