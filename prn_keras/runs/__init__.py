"""What is stored: settings, the run folder and a model's description."""
