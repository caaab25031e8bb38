"""A simulated network, simulated flights, and the demo that runs on them."""
