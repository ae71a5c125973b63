"""Each kind of body that the engine knows, one to a file.

Each `scatter` is the fractional covariance of real stars about their models. Its pairs of numbers
are a wavelength in µm and a size there. These sizes and the priors are round values, set on the
tuning parts of the real samples in `benchmarks/real_stars.py` and of the hot subdwarfs.
"""
