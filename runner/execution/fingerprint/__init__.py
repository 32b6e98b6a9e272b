"""What a task would compute with: the code that it can reach, and the values that the code reads."""
