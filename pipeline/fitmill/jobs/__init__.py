"""What a user can ask for. Only pydantic is imported here, so that --help stays fast."""
