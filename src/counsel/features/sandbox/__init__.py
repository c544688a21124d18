"""What Claude may run and reach: approvals, the network, hooks and tools."""
