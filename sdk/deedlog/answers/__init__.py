"""The type of every JSON answer. The services, OpenAPI, AsyncAPI and `Client` all use these.

Later releases may add members, and never change one.
"""
