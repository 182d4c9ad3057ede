"""Adapters that run a detector inside other tools."""
