"""Jobs that do something, in Postbox and in what people would use instead."""
