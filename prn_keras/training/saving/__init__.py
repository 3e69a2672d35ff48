"""What training writes into a run folder, and reads back to resume."""
