"""Send the desk a message: python ask.py CUSTOMER MESSAGE. The same one again within ten minutes opens no ticket."""

import sys

from agent_reach import AgentReachClient

customer, message = sys.argv[1:]
task = AgentReachClient().reach("desk.handle", {"customer": customer, "message": message}, business_key=customer)
ticket = task.unwrap()
print(f"Ticket {ticket['number']} ({ticket['topic']}), trace {task.trace_id}")
