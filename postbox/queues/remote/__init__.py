"""Jobs that are leased to workers outside."""
