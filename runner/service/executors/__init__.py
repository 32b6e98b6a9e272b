"""What runs claimed jobs."""
