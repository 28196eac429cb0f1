"""How a task reaches an agent. Each kind of agent but `pull` has a module here, with `deliver`."""
