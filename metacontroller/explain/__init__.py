"""Why an object is as it is: read what concerns it, judge that with the daemon's code, and say so."""
