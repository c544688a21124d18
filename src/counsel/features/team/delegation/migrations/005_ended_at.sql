-- It is NULL for a task that has not ended, or that ended before this column.
ALTER TABLE delegations ADD COLUMN ended_at REAL;
