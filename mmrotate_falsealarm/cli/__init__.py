"""``falsealarm eval`` and ``falsealarm compare``: a thin door for files."""

from .running import main

__all__ = ['main']
