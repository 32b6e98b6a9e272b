"""Every change to the store, each written once for both databases."""
