"""Obtain raw data: files and objects, simulated and real transfers, and Tor's documents."""
