"""Arrays in, sums of Gaussians out: SIMD, threads and shortcuts."""
