"""Reading listings from Amazon: before a SKU's first value is sent, and in an audit."""
