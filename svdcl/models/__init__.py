"""Networks, and how their gradients are computed."""
