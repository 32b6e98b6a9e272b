"""Cron's grammar, fire times, and schedules as users declare them."""
