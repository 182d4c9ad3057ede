"""The command line: option models, argument parsing and output formatting."""
