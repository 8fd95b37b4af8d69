"""A long mixed load on a primary and its replica. docs/guarantees.md says what it checks."""
