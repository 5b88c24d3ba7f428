"""Enrolled people, in SQLite or PostgreSQL."""

from sameface.gallery.gallery import Enrolment, Gallery

__all__ = ["Enrolment", "Gallery"]
