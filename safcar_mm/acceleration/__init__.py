"""The fast path, its kernels, and the choice of device and precision."""
