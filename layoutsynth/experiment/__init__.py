"""Experiment design: data splits, leak detection and confidence intervals. No torch and no Prefect."""
