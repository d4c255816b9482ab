"""What krrfast writes to disk, and reads back."""
