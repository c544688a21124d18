-- So that a turn that is run again does not give its task again.
ALTER TABLE delegations ADD COLUMN given_in_turn INTEGER;
UPDATE delegations SET given_in_turn = (SELECT min(turn_id) FROM posts WHERE chat_id = thread_id)
    WHERE direction = 'to' AND state = 'open';
