"""Results kept by key, whole or absent, and the copies of them that users see."""
