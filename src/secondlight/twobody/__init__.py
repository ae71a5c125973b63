"""The two-body engine: which body, or sum of two, explains a spectrum, photometry or both."""
