"""Patients, their visits, and the workspace that holds them."""
