def outcomes(task):
    return [attempt["outcome"] for attempt in task["attempts"]]


def standing(task):
    return task["status"], task["reason"]


def refusal(response):
    return response.status_code, response.json().get("code")
