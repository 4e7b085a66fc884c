"""The one sync that every controller kind shares."""
