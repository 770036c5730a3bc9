"""The built-in application, which tracks creators. Each topic has a folder."""
