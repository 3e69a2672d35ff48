"""One file a benchmark. A protocol names faces and says which are compared."""
