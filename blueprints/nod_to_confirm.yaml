blueprint:
  name: "mien: nod to confirm"
  description: Asks a question when a trigger fires, then waits for a nod or a head shake.
  domain: automation
  homeassistant:
    min_version: 2025.4.0
  input:
    prompt_triggers:
      name: When to ask
      selector:
        trigger:
    prompt_actions:
      name: Question
      description: For example, a spoken message.
      default: []
      selector:
        action:
    gesture_entity:
      name: Gesture entity
      selector:
        entity:
          filter: { integration: mqtt, domain: event }
    timeout:
      name: Time to answer
      default: 10
      selector:
        number: { min: 1, max: 300, unit_of_measurement: s }
    confirm_actions:
      name: After a nod
      selector:
        action:
    decline_actions:
      name: After a head shake
      default: []
      selector:
        action:

mode: restart

variables:
  timeout: !input timeout

triggers: !input prompt_triggers

actions:
  - sequence: !input prompt_actions
  - variables:
      prompt_timestamp: "{{ as_timestamp(now()) }}"
  - repeat:
      sequence:
        - wait_for_trigger:
            - trigger: state
              entity_id: !input gesture_entity
          timeout:
            seconds: "{{ [prompt_timestamp + timeout - as_timestamp(now()), 0] | max }}"
          continue_on_timeout: false
      # The event's own time excludes a gesture from before the question, such as one from a backlog.
      until: >-
        {% set event = wait.trigger.to_state.attributes %}
        {{ event.get('event_type') in ['nod', 'shake'] and as_timestamp(event.time, 0) > prompt_timestamp }}
  - if: "{{ wait.trigger.to_state.attributes.event_type == 'nod' }}"
    then: !input confirm_actions
    else: !input decline_actions
