"""The gate: pass or fail thresholds, calibrated on real pages and on corrupted copies of them."""
