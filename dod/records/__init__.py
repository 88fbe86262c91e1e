"""What a study answers, as pydantic models that Python, HTTP and the command line share."""
