"""The HTTP interface. Every module below here with a `routes` table is served."""
