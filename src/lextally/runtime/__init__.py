"""What every layer needs: errors, notices, threads and compiled kernels."""
