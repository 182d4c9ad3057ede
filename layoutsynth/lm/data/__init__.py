"""Conversion of a corpus into LayoutLM's inputs and targets: words, windows, batches and tags."""
