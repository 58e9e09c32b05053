"""An overloaded edge node, with a peer and without."""
