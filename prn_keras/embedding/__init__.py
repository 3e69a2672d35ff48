"""From whatever a user gives to a table of embedded faces, and that table's file."""
