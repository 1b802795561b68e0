"""What keeps sizing safe to leave on. Each guard is a pure check, and what it remembers is in `Notes`."""
