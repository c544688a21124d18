"""What wakes an agent besides a message: schedules, and events from outside."""
