"""Compiling and sampling: the only user of private names of PyTensor, Numba and nutpie."""
