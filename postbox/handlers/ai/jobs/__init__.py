"""The jobs that ask Gemini."""
