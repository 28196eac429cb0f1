"""The Postgres and Valkey that `reach up` installs and runs when no external ones are named."""
