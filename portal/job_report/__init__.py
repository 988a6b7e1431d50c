"""What a job took and left, for its page and the API."""
