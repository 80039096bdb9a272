"""The protocol, the practice images and the simulator's profiles."""
