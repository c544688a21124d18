"""What Counsel knows of GitHub and Gitea: their APIs, git's pushes, and branch protection."""
