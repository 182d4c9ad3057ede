"""Option types and option models that several commands share."""
