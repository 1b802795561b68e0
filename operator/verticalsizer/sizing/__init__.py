"""Pure decisions: a snapshot, usage and a time go in, and a plan comes out."""
