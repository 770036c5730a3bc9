"""Preview images: the card that a link to a profile unfolds into."""
