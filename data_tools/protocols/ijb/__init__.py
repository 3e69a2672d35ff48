"""The IARPA Janus benchmarks: IJB-A, IJB-B and IJB-C."""
