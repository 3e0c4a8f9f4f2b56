"""Reservations, now and in the future."""
