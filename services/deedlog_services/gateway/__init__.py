"""The gateway: the HTTP API and the web console.

Every client comes in through the gateway, except publishers that are connected to the bus.
"""
