from django.db import models

from dispatch.models.agents import Agent


class Probe(models.Model):
    """An agent's last probe. It is apart from the agent, so that a routine probe makes no process reload its index."""

    agent = models.OneToOneField(Agent, models.CASCADE, primary_key=True, related_name="probe")
    at = models.DateTimeField()
    error = models.TextField(null=True)
