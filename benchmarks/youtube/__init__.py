"""Speed and quota of tracking YouTube channels, against the stand-in."""
