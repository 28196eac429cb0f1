"""The numbers that pages show. Each costs the same however many tasks are stored or waiting."""
