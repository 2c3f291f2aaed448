"""Argument handling and terminal output. Commands import their job when they run, so help stays instant."""
