ALTER TABLE schedules ADD COLUMN asker TEXT;
-- `by_operator` is set if an owner or the operator asked. Nothing says who asked for the others.
UPDATE schedules SET asker = json_object('id', 'operator', 'name', 'the operator', 'powers', 'full')
WHERE by_operator;
