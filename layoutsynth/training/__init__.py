"""The torch code that all three models share: devices, optimizers, the training loop and model files."""
