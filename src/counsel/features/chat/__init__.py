"""What people see and do in a chat: messages, files, threads, commands and privacy."""
