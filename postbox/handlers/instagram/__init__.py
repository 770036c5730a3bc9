"""Instagram, which collectors read through their browsers."""
