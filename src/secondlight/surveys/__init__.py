"""Photometric surveys: one record for each, and the rules that all their points go through."""
