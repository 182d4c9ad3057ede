"""Training of the generator: batches, augmentation, and the step that the shared loop runs."""
