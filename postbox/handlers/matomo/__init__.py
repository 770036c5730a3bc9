"""Page views and events, sent to Matomo."""
