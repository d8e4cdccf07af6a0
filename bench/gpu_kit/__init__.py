"""Checks Ingot on this machine's NVIDIA GPU against Ingot on its CPU, and times it beside PyTorch.

It needs no LLVM and no network, and ends within its time limit. It exits with 1 unless all that it set out
to do was done and every check passed. A missed speed goal is only reported.
"""
