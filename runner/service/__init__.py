"""The job service: claims jobs for executors, keeps their leases and records how they end."""
