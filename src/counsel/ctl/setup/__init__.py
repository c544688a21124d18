"""Making and changing a team. Questions come first, and a change that fails is taken back."""
