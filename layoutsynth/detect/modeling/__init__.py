"""The detector network, its anchors and its auxiliary loss."""
