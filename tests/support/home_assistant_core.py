"""Runs Home Assistant's core with its MQTT and automation integrations, under Home Assistant's own Python.

Usage: home_assistant_core.py CONFIG_DIRECTORY BROKER_PORT. Each input line is a JSON service call, or null.
Each output line is the JSON of all states after that call.
"""

import asyncio
import json
import logging
import sys

from homeassistant import auth, bootstrap, config, config_entries, core, loader
from homeassistant.setup import async_setup_component


async def start_core(config_directory, broker_port):
    hass = core.HomeAssistant(config_directory)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    configuration = await config.async_hass_config_yaml(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, configuration)
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    for domain in ("homeassistant", "http", "input_boolean", "automation", "mqtt"):
        assert await async_setup_component(hass, domain, configuration), domain
    await hass.async_start()
    flow = await hass.config_entries.flow.async_init("mqtt", context={"source": "user"})
    result = await hass.config_entries.flow.async_configure(
        flow["flow_id"], {"broker": "127.0.0.1", "port": broker_port}
    )
    assert result["type"] == "create_entry", result
    return hass


async def serve_commands():
    hass = await start_core(sys.argv[1], int(sys.argv[2]))
    while line := await asyncio.to_thread(sys.stdin.readline):
        if call := json.loads(line):
            await hass.services.async_call(*call, blocking=True)
        states = {state.entity_id: {"state": state.state, **state.attributes} for state in hass.states.async_all()}
        print(json.dumps(states, default=str), flush=True)
    await hass.async_stop()


logging.basicConfig(level=logging.WARNING)
asyncio.run(serve_commands())
