"""Many fits of one model, to groups of rows."""
