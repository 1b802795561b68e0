"""What several commands have in common: flags, output, and the dry run of a reconcile."""
