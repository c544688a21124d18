"""`counselctl doctor`. Its checks change nothing, cost nothing, and need no running agent."""
