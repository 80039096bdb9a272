"""Patients, visits, the audit trail, back-ups, and the one door to a result."""
