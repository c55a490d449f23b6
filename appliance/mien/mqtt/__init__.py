"""MQTT: the client, the durable outbox, payload types and Home Assistant discovery."""
