"""Layers that return a loss. They use `keras.ops` alone and compute in float32."""
