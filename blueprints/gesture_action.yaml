blueprint:
  name: "mien: run an action on a gesture"
  description: Runs an action when a mien device reports a gesture or a user-defined expression.
  domain: automation
  homeassistant:
    min_version: 2024.11.0
  input:
    event_entity:
      name: Event entity
      description: The device's Gesture or Custom expression entity.
      selector:
        entity:
          filter: { integration: mqtt, domain: event }
    event_type:
      name: Gesture or expression
      default: smile
      selector:
        text:
    attention_entities:
      name: Attention sensor
      description: Optional. The action runs only while this sensor is on.
      default: []
      selector:
        entity:
          multiple: true
          filter: { integration: mqtt, domain: binary_sensor }
    max_age:
      name: Maximum event age
      description: A device sends its backlog after an outage. Older events are ignored.
      default: 5
      selector:
        number: { min: 1, max: 300, unit_of_measurement: s }
    actions:
      name: Actions
      selector:
        action:

mode: single
max_exceeded: silent

variables:
  event_type: !input event_type
  attention_entities: !input attention_entities
  max_age: !input max_age

triggers:
  - trigger: state
    entity_id: !input event_entity
    not_from: unavailable
    not_to: [unavailable, unknown]

conditions:
  - "{{ trigger.to_state.attributes.event_type == event_type }}"
  - "{{ as_timestamp(now()) - as_timestamp(trigger.to_state.attributes.time) < max_age }}"
  - "{{ attention_entities | reject('is_state', 'on') | list | count == 0 }}"

actions: !input actions
