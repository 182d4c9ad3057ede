"""Atomic, resumable and cached outputs on disk."""
