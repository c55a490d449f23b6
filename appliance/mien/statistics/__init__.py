"""Statistics of a recording, by face and time bin, and synchrony between faces."""
