"""How agents work together: hand-offs, tasks, memory, skills and repositories."""
