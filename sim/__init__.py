"""Simulation of cores against their golden models."""
