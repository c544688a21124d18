-- A key is now unique only within its conversation. The old ones stay as ids, which timers refer to.
ALTER TABLE schedules RENAME COLUMN key TO id;
ALTER TABLE schedules ADD COLUMN key TEXT NOT NULL DEFAULT '';
UPDATE schedules SET key = id;
-- Empty until it has been sorted into its audience.
ALTER TABLE schedules ADD COLUMN audience TEXT NOT NULL DEFAULT '';
