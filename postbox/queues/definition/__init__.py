"""Job classes and their settings, checked and in the form that the engine uses."""
