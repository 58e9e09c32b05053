"""What the results log costs a node, and how fast it answers."""
