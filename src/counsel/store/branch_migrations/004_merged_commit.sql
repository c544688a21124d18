-- The head of its pull request, if that was merged. A squash or a rebase leaves no other trace of it.
ALTER TABLE branches ADD COLUMN merged_commit TEXT NOT NULL DEFAULT '';
