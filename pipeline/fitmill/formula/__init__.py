"""The formula language: parse, differentiate, evaluate and print."""
