"""Errors, files, sockets, threads and processes."""
