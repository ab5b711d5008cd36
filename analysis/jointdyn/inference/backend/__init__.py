"""Machine code from graphs: the only user of Numba, LLVM and PyTensor's private names."""
