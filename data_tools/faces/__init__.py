"""One photo to one `Face`: decode it, detect, landmark, align and measure its pose."""
