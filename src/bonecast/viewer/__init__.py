"""Plays recordings, cameras and saved tracks. Only `app` and what it draws with need viser."""
