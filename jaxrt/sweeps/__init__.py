"""Batch renders: many jobs from one file, which survive crashes and spread over machines."""
