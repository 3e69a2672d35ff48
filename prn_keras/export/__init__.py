"""A trained model as a SavedModel or as ONNX."""
