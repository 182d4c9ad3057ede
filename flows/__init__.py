"""The Prefect flows that chain the stages. No other package imports Prefect."""
