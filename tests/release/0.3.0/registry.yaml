actions:
- key: standup
  kind: sequence
  params:
    steps:
    - kind: message_send
      name: prompt
      params:
        channel_id: '{{values.standup_channel}}'
        content: '**Stand-up for {{time.weekday}}.** Answer in the thread:

          1. What did you finish?

          2. What is next?

          3. What is in your way?'
    - kind: thread_create
      params:
        name: Stand-up {{time.date}}
        channel_id: '{{prompt.channel_id}}'
        message_id: '{{prompt.id}}'
- key: standup_setup
  kind: value_set
  params:
    values:
      standup_channel: '{{channel.id}}'
- key: ticket_ask_to_close
  kind: reply_private
  params:
    content: Closing deletes this channel and its messages.
    components:
    - ticket_delete
- key: ticket_delete
  kind: channel_delete
  own: 'true'
  params:
    channel_id: '{{channel.id}}'
- key: ticket_open
  kind: sequence
  requires:
    cooldown: 5m
  params:
    steps:
    - kind: counter_add
      name: number
      params:
        name: tickets
    - kind: channel_create
      name: ticket
      params:
        name: ticket-{{number.value}}
        topic: Opened by {{user.name}} on {{time.date}}
        parent_id: '{{values.tickets_category}}'
        private: 'true'
        overwrites:
        - user_id: '{{user.id}}'
          allow:
          - view_channel
          - send_messages
          - read_message_history
        - role_id: '{{values.tickets_role}}'
          allow:
          - view_channel
          - send_messages
          - read_message_history
    - kind: message_send
      params:
        channel_id: '{{ticket.id}}'
        content: '{{user.mention}}, what do you need? <@&{{values.tickets_role}}> will answer here.'
        components:
        - ticket_close
    - kind: reply_private
      params:
        content: Your ticket is {{ticket.mention}}.
- key: tickets_setup
  kind: sequence
  params:
    steps:
    - kind: if
      params:
        condition:
          equals:
          - '{{values.tickets_role|}}'
          - ''
        then:
        - kind: role_create
          params:
            name: Support
        - kind: value_set
          params:
            values:
              tickets_role: '{{created.id}}'
    - kind: if
      params:
        condition:
          equals:
          - '{{values.tickets_category|}}'
          - ''
        then:
        - kind: category_create
          params:
            name: Tickets
            private: 'true'
        - kind: value_set
          params:
            values:
              tickets_category: '{{created.id}}'
    - kind: message_send
      params:
        content: Need help? Open a ticket. Only you and the support team can see it.
        components:
        - ticket_open
components:
- key: ticket_close
  type: button
  label: Close
  action: ticket_ask_to_close
- key: ticket_delete
  type: button
  label: Delete the ticket
  style: danger
  action: ticket_delete
- key: ticket_open
  type: button
  label: Open a ticket
  style: primary
  action: ticket_open
schedules:
- key: standup
  cron: 0 9 * * 1-5
  missed: skip
  action: standup
