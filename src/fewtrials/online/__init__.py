"""Policies that choose one arm at a time and earn while they learn."""
