"""What a call takes from the machine: threads, memory and the terminal."""
