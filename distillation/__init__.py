"""Training the network that braffast ships, from public tissue. See docs/network.md."""
