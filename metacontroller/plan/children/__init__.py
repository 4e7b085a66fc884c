"""Plans every child of a reply: create it, adopt it, update it, replace it, or leave it."""
