"""Page loading, augmentation and sampling for the detector."""
