"""Vector kernels, each written once and compiled per instruction set."""
