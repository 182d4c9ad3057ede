"""Export of a detector to ONNX. It requires the `onnx` extra."""
