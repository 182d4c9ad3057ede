"""Page families. Each is a function of an RNG and an orientation that returns a `PagePlan`."""
