"""Measures hutch beside baselines that are taken in the same run."""
