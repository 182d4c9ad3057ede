"""The steps of the flows. Each task takes values and returns a `TaskResult`."""
