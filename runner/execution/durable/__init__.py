"""Durable calls: telling them apart, matching them with stored ones, and running them side by side."""
