"""Computes each job's health, and notifies the user of trouble."""
