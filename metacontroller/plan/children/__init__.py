"""Plans what to do with each child of a reply: create, adopt, update or replace it, or leave it alone."""
