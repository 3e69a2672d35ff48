"""The PRN paper's layers. They use `keras.ops` alone, so they run under any Keras backend."""
