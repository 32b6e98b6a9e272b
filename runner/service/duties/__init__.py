"""What the loop does with the store from time to time: a file for each duty."""
