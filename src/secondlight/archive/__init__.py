"""Clients of the Gaia archive, AIP and VizieR."""
