# A stand-up prompt with its own thread, on weekdays at nine in the team's time zone.
# standup_setup chooses the channel: the one that it is run in.
actions:
  - key: standup_setup
    kind: value_set
    params: {values: {standup_channel: "{{channel.id}}"}}

  - key: standup
    kind: sequence
    params:
      steps:
        - kind: message_send
          name: prompt
          params:
            channel_id: "{{values.standup_channel}}"
            content: |-
              **Stand-up for {{time.weekday}}.** Answer in the thread:
              1. What did you finish?
              2. What is next?
              3. What is in your way?
        - kind: thread_create
          params: {name: "Stand-up {{time.date}}", channel_id: "{{prompt.channel_id}}", message_id: "{{prompt.id}}"}

schedules:
  - {key: standup, cron: "0 9 * * 1-5", missed: skip, action: standup}
