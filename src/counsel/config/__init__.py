"""Where files live, and what the operator wrote in them."""
