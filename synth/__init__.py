"""Yosys and nextpnr flows, devices and boards."""
