"""Results and runs, as people read them."""
