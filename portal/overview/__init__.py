"""What happened to a user's jobs lately, for home and `roost today`."""
