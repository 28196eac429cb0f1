"""`reach check-agent`: trial deliveries to an agent, and what its answers show."""
